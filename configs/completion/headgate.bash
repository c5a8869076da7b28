# Bash completion for all of headgate's programs. Options and commands come from --help.
# shellcheck shell=bash

# The commands are the indented words before the examples.
_headgate_commands() {
    [[ $1 == *ctl || $1 == *-host ]] || return
    "$1" --help | sed -n '/^examples/Iq; s/^ \{2,4\}\([a-z]\+\).*/\1/p' | uniq
}

_headgate_choices() {
    case $1 in
    --key) echo pair flow mac home remote ;;
    --tunnel-port) echo {vxlan,vxlan-gpe,geneve,gtp,gre,mpls,tzsp,capwap,l2tp,teredo}= ;;
    --tunnels) echo inner outer ;;
    --placement) echo hash balanced ;;
    --idle) echo auto sleep spin ;;
    --mode) echo pipeline parallel ;;
    --mix) echo uniform realistic elephants syn-flood churn ;;
    --wrap) echo none vlan qinq vxlan gre gtp-u ;;
    --role) echo daemon agent ;;
    shunt) echo add del list ;;
    -s | --sensor) echo agent: ring: suricata: feed: tap: vxlan: port: pcap: ;;
    -i | -o | --input | --output)
        grep -ls 0x0200 /sys/bus/pci/devices/*/class | cut -d/ -f6
        grep -lsx 1 /sys/class/net/*/type | cut -d/ -f5 # the Ethernet interfaces
        ;;
    esac
}

_headgate() {
    local cur prev words cword choices commands word asked=()
    _init_completion -n : || return
    choices=$(_headgate_choices "$prev")
    commands=$(_headgate_commands "$1")
    for word in "${words[@]:1:cword-1}"; do
        if [ "${#asked[@]}" = 0 ] && grep -qxFe "$word" <<< "$commands"; then
            asked=("$word")
        fi
    done
    if [[ $cur == -* ]]; then
        choices=$("$1" "${asked[@]}" --help | grep -oe '--[a-z][a-z-]*' | sort -u)
    elif [[ -z $choices && ${#asked[@]} == 0 && $prev != -* ]]; then
        choices=$commands
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur")
    [[ ${COMPREPLY[0]-} != *: ]] || compopt -o nospace
    __ltrim_colon_completions "$cur"
}

complete -o default -F _headgate headgate headgate-{agent,count,gen,host,split} headgatectl
