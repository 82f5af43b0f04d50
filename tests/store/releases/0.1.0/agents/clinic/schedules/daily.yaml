{cron: "30 6 * * *", timezone: Europe/London, suite: smoke}
