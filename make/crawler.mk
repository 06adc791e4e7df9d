.PHONY: bench-reparse

bench-reparse: $(READY) ## Time a reparse of 5,000 days of TWSE quotes
	$(BIN)/python -m benchmarks.reparse $(ARGS)
