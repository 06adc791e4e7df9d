.PHONY: image test-cluster

image: ## Build the container image that k8s/ and compose.yaml name
	docker build --tag twtick:$(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml) .

test-cluster: $(READY) ## Check k8s/, compose.yaml and grafana/ against the real programs
	.ci/install-cluster-tools
	$(BIN)/pytest tests/k8s tests/grafana $(ARGS)
