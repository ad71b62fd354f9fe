from contextlib import closing

from confluent_kafka import Consumer, TopicPartition

from monitor.app.cluster.watermark import GroupWatermark
from monitor.config.schema import Kafka
from monitor.times import wall_clock
from tests.kafka import raw

HIT = {"label": 1, "score": 0.9}


class Group:
    def __init__(self, broker):
        self.topic, name = broker.topic("events"), broker.name("monitor")
        topics = [self.topic, broker.topic("empty")]
        self._consumer = Consumer({"bootstrap.servers": broker.address, "group.id": name})
        kafka = Kafka(brokers=broker.address, topics=topics, group=name)
        self._watermark = GroupWatermark(kafka, topics)

    def commit(self, partition, offset):
        offsets = [TopicPartition(self.topic, partition, offset)]
        self._consumer.commit(offsets=offsets, asynchronous=False)

    def watermark(self):
        for _ in range(3):
            self._watermark.check()
        return self._watermark.time

    def close(self):
        self._watermark.close()
        self._consumer.close()


def test_it_moves_once_every_partition_is_committed_up_to_where_it_ended_then(broker):
    with closing(Group(broker)) as group:
        broker.send(group.topic, [HIT] * 3, partition=0)
        broker.send(group.topic, [HIT], partition=1)
        before = wall_clock()
        group.commit(0, 3)
        assert group.watermark() == 0
        after = wall_clock()
        broker.send(group.topic, [HIT] * 2, partition=1)
        group.commit(1, 1)
        assert before < group.watermark() < after
        group.commit(1, 2)
        assert group.watermark() < after
        group.commit(1, 3)
        assert group.watermark() > after


def test_transaction_markers_and_compacted_offsets_do_not_hold_it_back(mock):
    with closing(Group(mock)) as group:
        mock.send(group.topic, [HIT], partition=0)
        raw.append(mock.address, group.topic, 0, raw.commit_marker())
        raw.append(mock.address, group.topic, 1, raw.commit_marker())
        raw.append(mock.address, group.topic, 2, raw.compacted(b"{}", removed=3))
        group.commit(0, 1)
        assert group.watermark() == 0
        group.commit(2, 1)
        assert group.watermark() > 0


def test_a_commit_beyond_the_end_of_a_recreated_topic_does_not_move_it(broker):
    with closing(Group(broker)) as group:
        group.commit(0, 50)
        broker.send(group.topic, [HIT] * 3, partition=0)
        assert group.watermark() == 0
        group.commit(0, 3)
        assert group.watermark() > 0
