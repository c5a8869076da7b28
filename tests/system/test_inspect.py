"""What explain and flows say about rules and connections."""

import json

from incidents import SERVER, Box
from lab import frames


def test_explain_without_ports_names_every_rule_that_could_match(lab):
    rules = ["drop port 22", "drop host 10.9.9.9", "pass proto udp", "drop vlan 3", "drop to 172.16.0.0/16"]
    box = Box(lab, rules="\n".join([*rules, "drop port 23\n"]))

    def candidates(*words):
        answer = json.loads(box.daemon.ctl("explain", "10.0.0.1", SERVER, *words, "--json"))
        return [rules.index(rule["text"]) for rule in answer["could_match"]]

    assert (candidates(), candidates("udp"), candidates("icmp")) == ([0, 2, 3, 4], [0, 2], [3, 4])
    assert ": drop port 22\n" in box.daemon.ctl("explain", "10.0.0.1", SERVER)
    assumed = ("This is for TCP", "was taken for 49152")
    for words, said in ((["10.0.0.1", f"{SERVER}:22"], True), (["10.0.0.1:1", f"{SERVER}:22", "tcp"], False)):
        assert [text in box.daemon.ctl("explain", *words) for text in assumed] == [said, said]


def test_flows_counts_every_packet(lab):
    box = Box(lab, rules="")
    talk = frames.conversation("10.0.0.1", SERVER, 4000, 80)
    box.send([*talk, *frames.conversation("10.0.1.1", SERVER, 4000, 80)])
    assert "Not searched" not in box.daemon.ctl("flows", "10.0.0.1")
    box.send([frames.udp("10.0.2.1", SERVER, 1, 2)])
    assert "Not searched: 1 small" in box.daemon.ctl("flows", "10.0.2.1")
    [flow] = json.loads(box.daemon.ctl("flows", "10.0.0.0/24", "--json"))["flows"]
    assert (flow["packets"], flow["lost"]) == (len(talk), 0)


def test_flows_does_not_show_the_drop_of_a_rule_that_is_gone(lab):
    box = Box(lab, rules="drop port 80\n")
    box.send(frames.conversation("10.0.0.1", SERVER, 4000, 80))
    assert "(dropped)" in box.daemon.ctl("flows")
    box.rules.write_text("drop port 22\n")
    box.daemon.ctl("reload")
    [row] = box.daemon.ctl("flows").splitlines()[1:]
    assert "(dropped)" not in row
