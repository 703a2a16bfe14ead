"""Daily, weekly and other cycles: Nadaraya-Watson profiles, each used as far as it has predicted."""
