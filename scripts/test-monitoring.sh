#!/usr/bin/env bash
# Checks monitoring/ with Debian's redis_exporter and Prometheus. Arguments go to pytest.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=scripts/languages.sh
source scripts/languages.sh

use_python
{ have prometheus && have promtool; } || apt_unpack prometheus prometheus
have promtool || apt_unpack promtool promtool # a package of its own since Debian 13
have prometheus-redis-exporter || apt_unpack prometheus-redis-exporter prometheus-redis-exporter
pytest --quiet -p no:cacheprovider monitoring/tests "$@"
