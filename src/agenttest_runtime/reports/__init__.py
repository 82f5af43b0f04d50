"""Results for people: pages, exports, comparisons and the go-live assessment."""
