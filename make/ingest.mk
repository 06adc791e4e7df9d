.PHONY: bench-ingest

bench-ingest: $(READY) ## Check that the recorder takes 50,000 ticks a second with no drop
	$(BIN)/python -m benchmarks.ingest $(ARGS)
