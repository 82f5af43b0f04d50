tests: [books-a-cleaning]
