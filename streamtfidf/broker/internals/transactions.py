"""Two requests about transactions that the client has no method for. Both raise the client's own errors."""

from collections.abc import Collection
from itertools import groupby
from typing import Any

from kafka import errors
from kafka.protocol.consumer import OffsetFetchRequest
from kafka.protocol.metadata import CoordinatorType
from kafka.protocol.producer import AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, EndTxnRequest

from streamtfidf.broker.internals.network import Network

LAST_VERSION = 3  # Later versions of these requests belong to another transaction protocol than the client's.


def end_transaction(
    admin: Network, name: str, described: Any, commit: bool, partitions: Collection[Any] = (), group: str = ""
) -> None:
    """End a transaction under the id `name`, after adding `partitions` and the offsets of `group` to it.

    It acts as the producer that `describe_transactions` has `described`. A new producer would not do, because it
    aborts whatever is open. The broker may refuse any step, so the caller must look at the result.
    """
    producer = {"transactional_id": name, "producer_id": described.producer_id}
    producer |= {"producer_epoch": described.producer_epoch}
    requests = []
    if partitions:
        topics = [
            AddPartitionsToTxnRequest.AddPartitionsToTxnTopic(name=topic, partitions=[each.partition for each in some])
            for topic, some in groupby(sorted(partitions), lambda each: each.topic)
        ]
        fields = {f"v3_and_below_{field}": value for field, value in (producer | {"topics": topics}).items()}
        requests.append(AddPartitionsToTxnRequest(**fields, max_version=LAST_VERSION))
    if group:
        requests.append(AddOffsetsToTxnRequest(**producer, group_id=group, max_version=LAST_VERSION))
    requests.append(EndTxnRequest(**producer, committed=commit, max_version=LAST_VERSION))

    async def send() -> None:
        # They leave together, so that no crash of this process can come between them. A broker takes them in order.
        for reply in [admin.connections.send(request, node_id=described.coordinator_id) for request in requests]:
            await reply

    admin.loop.run(send)


def offsets_pending(admin: Network, group: str, partitions: Collection[Any]) -> bool:
    """Return whether an open transaction holds the group's offset in any of the partitions."""
    asked = OffsetFetchRequest.OffsetFetchRequestGroup
    topics = [
        asked.OffsetFetchRequestTopics(name=each.topic, partition_indexes=[each.partition]) for each in partitions
    ]
    request = OffsetFetchRequest(
        groups=[asked(group_id=group, topics=topics)], require_stable=True, min_version=8, max_version=8
    )

    async def send() -> Any:
        coordinator = await admin.client._find_coordinator_id(group, CoordinatorType.GROUP)
        return await admin.connections.send(request, node_id=coordinator)

    try:
        admin.client._list_group_offsets_process_response(admin.loop.run(send))
    except errors.UnstableOffsetCommitError:
        return True
    return False
