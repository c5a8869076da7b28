"""What scripts/demo runs once it has prepared the machine."""

import pytest

from lab import ROOT, frames, pcap, samples

DEMO = ["env", f"PYTHONPATH={ROOT / 'scripts'}", "/usr/bin/python3", "-B", "-m", "lab.demo"]


@pytest.mark.needs("suricata")
def test_it_delivers_every_frame_and_loses_no_alert(lab):
    output = lab.run(*DEMO)
    assert "200 alerts, the same ones" in output
    assert "All 2800 frames were delivered" in output


@pytest.mark.needs("suricata")
def test_it_names_a_file_that_is_no_capture(lab):
    process = lab.start(*DEMO, lab.write("notes.txt", "These are no frames.\n" * 9))
    assert process.wait() == 1
    assert "notes.txt: unknown file format" in process.output()
    assert "Traceback" not in process.output()


@pytest.mark.needs("suricata")
def test_it_says_that_a_capture_is_cut_off(lab):
    capture = pcap.write(lab.path("cut.pcap"), frames.interleave(samples.leaks(2)))
    capture.write_bytes(capture.read_bytes()[:-10])
    process = lab.start(*DEMO, capture)
    assert process.wait() == 1
    assert "the capture is cut off" in process.output()
    assert "cut.pcap: frame 28: truncated" in process.output()
    assert "were delivered" not in process.output()
