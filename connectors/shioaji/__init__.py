"""SinoPac's Shioaji: the account, its live feed and its history."""
