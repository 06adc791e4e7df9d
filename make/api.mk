.PHONY: bench-api

bench-api: $(READY) ## Measure the API against QuestDB's own time for five years of bars
	$(BIN)/python -m benchmarks.api $(ARGS)
