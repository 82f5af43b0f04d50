"""Far ends played by SIPp. Each function gives a scenario, and `start` runs one inside an exchange."""

_REPLY = """<send{retransmit}><![CDATA[
SIP/2.0 {status}
[last_Via:]
[last_From:]
[last_To:]{tag}
[last_Call-ID:]
{sequence}
Contact: <sip:agent@[local_ip]:[local_port]>
{body}
]]></send>"""
_REQUEST = """<send{retransmit}><![CDATA[
{method} {to_uri} SIP/2.0
Via: SIP/2.0/UDP [local_ip]:[local_port];branch=[branch]
{parties}
Call-ID: [call_id]
CSeq: {sequence} {method}
Contact: <sip:agent@[local_ip]:[local_port]>
Max-Forwards: 70
{body}
]]></send>"""
_AUDIO = """Content-Type: application/sdp
Content-Length: [len]

v=0
o=- 1 1 IN IP4 127.0.0.1
s=-
c=IN IP4 127.0.0.1
t=0 0
m=audio {port} RTP/AVP {codec} 101
a=rtpmap:{codec} {name}/8000
a=rtpmap:101 telephone-event/8000
a=fmtp:101 0-16"""
_EMPTY = "Content-Length: 0\n"
_TAG = ";tag=agent[call_number]"
_INVITED = """<recv request="INVITE" rrs="true"><action>
<ereg regexp=".*" search_in="hdr" header="From:" assign_to="caller"/>
<ereg regexp=".*" search_in="hdr" header="To:" assign_to="callee"/>
<log message="invited[$callee] from[$caller] at [clock_tick]"/>
</action></recv>"""
_ACKNOWLEDGED = '<recv request="ACK"/>'


def _audio(port, codec="PCMU"):
    return _AUDIO.format(port=port or "[media_port]", name=codec, codec={"PCMU": 0, "G722": 9}[codec])


def _reply(status, body=_EMPTY, tag=_TAG, sequence="[last_CSeq:]"):
    retransmit = "" if body == _EMPTY else ' retrans="500"'
    return _REPLY.format(status=status, body=body, tag=tag, sequence=sequence, retransmit=retransmit)


def _request(method, sequence, parties, to_uri="[next_url]", body=_EMPTY):
    retransmit = "" if method == "ACK" else ' retrans="500"'
    return _REQUEST.format(
        method=method, sequence=sequence, parties=parties, to_uri=to_uri, body=body, retransmit=retransmit
    )


def _pause(seconds):
    return f'<pause milliseconds="{round(seconds * 1000)}"/>'


def _note(text):
    return f'<nop><action><log message="{text}"/></action></nop>'


_UNTIL_BYE = ['<recv request="BYE"/>', _reply("200 OK", tag=""), _note("ended")]


def refuses(status):
    return [_INVITED, _reply(status), _ACKNOWLEDGED]


def rings():
    """Rings until the caller gives up."""
    terminated = _reply("487 Request Terminated", sequence="CSeq: [last_cseq_number] INVITE")
    cancelled = ['<recv request="CANCEL"/>', _reply("200 OK"), _note("ended"), terminated]
    return [_INVITED, _reply("180 Ringing"), *cancelled, _ACKNOWLEDGED]


def answers(media_port=None, *, after=0.3, hangs_up_after=None, codec="PCMU"):
    """The audio goes to `media_port`. Without one, SIPp echoes it, keys included."""
    steps = [_INVITED, _reply("180 Ringing"), _pause(after), _reply("200 OK", _audio(media_port, codec))]
    steps += [_ACKNOWLEDGED, _note("answered")]
    if hangs_up_after is None:
        return steps + _UNTIL_BYE
    bye = _request("BYE", 1, f"From:[$callee]{_TAG}\nTo:[$caller]")
    return [*steps, _pause(hangs_up_after), bye, '<recv response="200"/>']


def calls(number, media_port, caller="+15555550142"):
    """Calls `number` at the address that `start` is given."""
    uri = f"sip:{number}@[remote_ip]:[remote_port]"
    parties = f"From: <sip:{caller}@[local_ip]>{_TAG}\nTo: <{uri}>"
    return [
        _request("INVITE", 1, parties, uri, _audio(media_port)),
        '<recv response="100" optional="true"/><recv response="180" optional="true"/>',
        '<recv response="200" rrs="true"/>',
        _request("ACK", 1, f"{parties}[peer_tag_param]"),
        _note("answered"),
        *_UNTIL_BYE,
    ]


def command(folder, name, port, scenario):
    """SIPp's command line. What the scenario notes is written to `name`.notes."""
    file = folder / f"{name}.xml"
    file.write_text(f'<?xml version="1.0"?>\n<scenario name="{name}">\n{"".join(scenario)}\n</scenario>\n')
    ports = ["-i", "127.0.0.1", "-p", port, "-ci", "127.0.0.1", "-mp", 30000 + port % 1000 * 10]
    notes = ["-trace_logs", "-log_file", folder / f"{name}.notes"]
    return ["sipp", "-sf", file, *ports, *notes, "-nostdin", "-rtp_echo", "-timer_resol", 50]


def start(exchange, name, port, scenario):
    """Answer calls on `port`, from 5061 to 5999."""
    exchange.start(name, command(exchange.folder, name, port, scenario), port=port)


def notes(exchange, name):
    """One line for each call that was `invited`, `answered` or `ended` by the other side."""
    file = exchange.folder / f"{name}.notes"
    return file.read_text().splitlines() if file.exists() else []


def invited_at(exchange, name):
    """In seconds, on SIPp's clock."""
    return [int(note.split()[-1]) / 1000 for note in notes(exchange, name) if note.startswith("invited")]
