"""`make bench`: the bars flow beside other ways to do its job."""
