"""Reads a trace with Perfetto's own definitions, and prints each slice and sample as JSON.

It fails on a field that they lack, and on a number that stands for nothing.
"""

import json
import sys
from typing import Any

from google.protobuf import unknown_fields  # type: ignore[import]
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

Tables = dict[tuple[int, str, int], Any]


def check(message: Any) -> None:
    assert len(unknown_fields.UnknownFieldSet(message)) == 0, message
    for field, value in message.ListFields():
        if field.message_type:
            for part in value if field.is_repeated else [value]:
                check(part)


def value_of(note: Any) -> Any:
    if note.dict_entries:
        return {member.name: value_of(member) for member in note.dict_entries}
    if note.array_values:
        return [value_of(item) for item in note.array_values]
    return getattr(note, note.WhichOneof("value"))


def stack_of(tables: Tables, sequence: int, stack: int) -> list[str]:
    names = []
    for number in tables[sequence, "callstacks", stack].frame_ids if stack else []:
        frame = tables[sequence, "frames", number]
        mapping = tables[sequence, "mappings", frame.mapping_id]
        assert all((sequence, "mapping_paths", part) in tables for part in mapping.path_string_ids)
        names.append(tables[sequence, "function_names", frame.function_name_id].str.decode())
    return names


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        trace = protos.Trace.FromString(file.read())
    check(trace)
    tables: Tables = {}
    threads: dict[int, Any] = {}
    events: dict[int, str] = {}
    open_slices: dict[int, list[dict[str, Any]]] = {}
    for packet in trace.packet:
        sequence, time = packet.trusted_packet_sequence_id, packet.timestamp
        for field, entries in packet.interned_data.ListFields():
            tables.update({(sequence, field.name, entry.iid): entry for entry in entries})
        if packet.HasField("trace_packet_defaults"):
            events[sequence] = packet.trace_packet_defaults.perf_sample_defaults.timebase.name
        elif packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            threads[track.uuid] = threads.get(track.parent_uuid, track.thread)
        elif packet.HasField("perf_sample"):
            sample = packet.perf_sample
            stack = stack_of(tables, sequence, sample.callstack_iid)
            found = {"sample": events[sequence], "tid": sample.tid, "count": sample.timebase_count}
            print(json.dumps(found | {"time": time, "stack": stack}))
        elif packet.HasField("track_event"):
            event = packet.track_event
            around, thread = open_slices.setdefault(event.track_uuid, []), threads[event.track_uuid]
            if event.type == event.TYPE_SLICE_END:
                print(json.dumps(around.pop() | {"end": time}))
                continue
            found = {
                "name": tables[sequence, "event_names", event.name_iid].name,
                "tid": thread.tid,
                "comm": thread.thread_name,
                "start": time,
                "depth": len(around),
                "values": {note.name: value_of(note) for note in event.debug_annotations},
                "stack": stack_of(tables, sequence, event.callstack_iid),
            }
            if event.type == event.TYPE_INSTANT:
                print(json.dumps(found))
            else:
                around.append(found)
    assert not any(open_slices.values())


main()
