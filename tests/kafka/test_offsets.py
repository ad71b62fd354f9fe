import json
from contextlib import closing

from confluent_kafka import Consumer, TopicPartition

from monitor.app.cluster.offsets import CHANGELOG_PROCESSED_OFFSETS_MESSAGE_HEADER as PROCESSED
from monitor.app.cluster.offsets import commit_lost_offsets
from monitor.config.schema import Kafka


def test_a_group_without_offsets_goes_on_from_where_its_changelog_ends(broker, caplog):
    by_id, changelog, group = broker.topic("by-id"), broker.topic("changelog"), broker.name("group")
    for partition, checkpoints in enumerate([[3, 7], [5, 5], [], [1, 9]]):
        for processed in checkpoints:
            headers = {PROCESSED: json.dumps({by_id: processed})}
            broker.send(changelog, [b"state"], partition=partition, key=b"key", headers=headers)
    kafka = Kafka(brokers=broker.address, topics=["input"], group=group)
    with closing(Consumer({"bootstrap.servers": broker.address, "group.id": group})) as member:
        member.commit(offsets=[TopicPartition(by_id, 3, 2)], asynchronous=False)
        assigned = [TopicPartition(by_id, partition) for partition in range(4)]
        commit_lost_offsets(kafka, by_id, changelog, member, assigned)
    assert [broker.committed(group, by_id, [partition]) for partition in range(4)] == [8, 0, 0, 2]
    assert "has no offsets" in caplog.text
