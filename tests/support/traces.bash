# shellcheck shell=bash
# The public traces of expected.json, and how to read each.
export traces=(erddap-2024-05 edgar-2017-06-30 coding-agent-sessions azure-llm-code-2023
	nasa-1995-08-01 elastic-apache-2015-05)

# Sets $arguments to a trace's files and input flags.
trace_arguments() {
	export arguments=("$TRACES/$1".*.gz)
	case $1 in
	erddap*) arguments=("$TRACES/$1"/*.gz) ;;
	coding*) arguments+=(--field time=t --field caller=session --field cost=in+out --field duration=api_time:s) ;;
	azure*) arguments+=(--field cost=ContextTokens+GeneratedTokens) ;;
	esac
}
