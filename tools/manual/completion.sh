# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# Completion of the rove command, for bash. The commands and options come from its --help.

_rove_devices() {
	local path
	echo shm loop
	for path in /sys/class/net/*; do
		[[ ! -e $path ]] || echo "${path##*/}" {udp,xdp}:"${path##*/}"
	done
	for path in /sys/class/infiniband/*; do
		[[ ! -e $path ]] || echo "mlx5dv:${path##*/}"
	done
}

# _rove_offer ARGUMENT...: as compgen's. The shell replaces only what follows a colon.
_rove_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
	[[ $current != *:* ]] || COMPREPLY=("${COMPREPLY[@]#"${current%:*}":}")
	[[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace 2>/dev/null
	return 0
}

_rove() {
	local line=${COMP_LINE:0:COMP_POINT} words word current="" option="" operands=0
	local options first last
	local -A valued=()

	COMPREPLY=()
	read -ra words <<<"$line"
	if [[ $line != *[[:space:]] ]]; then
		current=${words[-1]}
		unset 'words[-1]'
	fi
	case ${words[1]:-} in
	# @CASES@
	"") _rove_offer -W "@COMMANDS@ --help --version" && return ;;
	*) return ;;
	esac

	for word in "${words[@]:2}"; do
		if [[ $option ]]; then
			option=
		elif [[ $word != -* ]]; then
			operands=$((operands + 1))
		elif [[ ${valued[$word]:-} ]]; then
			option=$word
		fi
	done
	if [[ $last == PROGRAM ]] && ((operands > 0)); then
		compopt -o default 2>/dev/null
		return 0
	fi
	if [[ $current == --*=* ]]; then
		option=${current%%=*} current=${current#*=}
	fi

	if [[ $option ]]; then
		case ${valued[$option]:-} in
		*,*) _rove_offer -W "${valued[$option]//,/ }" ;;
		SPEC) _rove_offer -W "$(_rove_devices)" ;;
		HOST) _rove_offer -A hostname ;;
		FILE) compopt -o default 2>/dev/null ;;
		esac
	elif [[ $current == -* ]]; then
		_rove_offer -W "$options"
	elif [[ $first ]] && ((operands == 0)); then
		_rove_offer -W "$first"
	elif [[ $last == PROGRAM ]]; then
		_rove_offer -c
	elif [[ $last == HOST ]]; then
		_rove_offer -A hostname
	fi
	return 0
}

complete -F _rove rove
