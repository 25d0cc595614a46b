# `make help` lists the targets. Each one gets the tools it lacks: see scripts/setup.sh.

# Defined by the caller or left to the scripts' defaults.
export PORT IDS SERVERS TARGETS FUZZ_SECONDS PREFIX DESTDIR

TESTED := -p cacheguard -p cacheguard-harness -p cacheguard-ids -p cacheguard-recipe -p cacheguard-soak
TOOL := scripts/with-redis.sh cargo run --release -p

.PHONY: build module run test test-servers test-tool test-clients test-monitoring lint \
	demo drill hidden-rows bench soak fuzz install dist clean help
.NOTPARALLEL:

build: module ## Build the module and the tool (the default)
	cargo build --release -p cacheguard-cli

module: ## Build the module alone
	@scripts/setup.sh compiler
	cargo build --release -p cacheguard

run: module ## Start a server with the module on loopback [PORT=6379] [ARGS='--maxmemory 1gb']
	@scripts/with-redis.sh scripts/run.sh $(ARGS)

test: module ## Run the tests [REDIS_SERVER=path] [ARGS=filter]
	scripts/with-redis.sh cargo test $(TESTED) $(ARGS)

test-servers: module ## Test one binary on every supported server [SERVERS='7.0 7.2 7.4 8.8 valkey-9']
	@scripts/test-servers.sh $(ARGS)

test-tool: module ## Test the tool, also against MariaDB and PostgreSQL [REDIS_SERVER=path] [ARGS=filter]
	@scripts/with-redis.sh scripts/test-tool.sh $(ARGS)

test-clients: module ## Test the Java, Python, Node, Go and Rust recipes [ARGS='-k jedis']
	@scripts/with-redis.sh scripts/test-clients.sh $(ARGS)

test-monitoring: module ## Test the alerts and the dashboard with redis_exporter and Prometheus
	@scripts/with-redis.sh scripts/test-monitoring.sh $(ARGS)

lint: ## Run the formatters, linters and type checkers [ARGS='rust shell']
	@scripts/lint.sh $(ARGS)

demo: module ## Count database queries with and without cacheguard [IDS=file, one id a line]
	@[ -n "$$IDS" ] || scripts/setup.sh words
	$(TOOL) cacheguard-demo -- "$${IDS:-/usr/share/dict/words}" $(ARGS)

drill: module ## Replay five incidents against MariaDB
	@scripts/setup.sh mariadb
	$(TOOL) cacheguard-drill -- $(ARGS)

hidden-rows: module ## Measure how soon rows inserted by plain SQL are served, amid floods
	$(TOOL) cacheguard-hidden-rows

bench: module ## Compare speed with GET, Lua and RedisBloom [REDISBLOOM=path] [CACHEGUARD_EARLIER=path]
	$(TOOL) cacheguard-speed -- $(ARGS)

soak: module ## Run mixed traffic, evictions and a failover for ten minutes
	$(TOOL) cacheguard-soak -- $(ARGS)

fuzz: ## Fuzz the parsers [TARGETS=names] [FUZZ_SECONDS=600, for each]
	@scripts/fuzz.sh

install: ## Install the module, the tool and a sample configuration [PREFIX=/usr] [DESTDIR=]
	@scripts/install.sh

dist: ## Pack a release for glibc 2.28 and later into target/dist
	@scripts/dist.sh

clean: ## Remove what was built
	cargo clean

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' Makefile
