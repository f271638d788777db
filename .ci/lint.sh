#!/bin/bash
# Lints and type-checks what cargo does not build. `cargo xtask setup test lint` installs the tools.
set -euo pipefail
cd "$(dirname "$0")/.."

# each PATTERN COMMAND...: runs the command on each tracked file that matches.
each() { git ls-files -z "$1" | xargs -0 --no-run-if-empty --max-args=1 "${@:2}"; }

shellcheck .ci/run
each '*.sh' shellcheck

# The target programs leak on purpose, so the compilers' warnings are the most that applies.
warnings=(-fsyntax-only -Wall -Wextra -Werror -Itests/programs)
warnings+=(-Wno-unused-parameter -Wno-missing-field-initializers)
each '*.c' gcc "${warnings[@]}"
each '*.cpp' g++ "${warnings[@]}"
each '*.java' javac -Xlint:all -Werror -d target/javac
each '*.go' go vet
each '*.go' gofmt -d | diff /dev/null -
each '*.py' flake8 --max-line-length 100
each '*.py' mypy --strict --cache-dir target/mypy
each 'tests/programs/*.rs' rustfmt --edition 2024 --check

cd memleak-daemon/src/report/html
npm ci --no-audit --no-fund --ignore-scripts
npm run --silent check
cd -

# The page's tools check the JavaScript targets too.
tools=memleak-daemon/src/report/html
each 'tests/programs/*.js' $tools/node_modules/.bin/prettier --check --print-width 120
each 'tests/programs/*.js' $tools/node_modules/.bin/eslint --max-warnings 0 --config $tools/eslint.config.js
