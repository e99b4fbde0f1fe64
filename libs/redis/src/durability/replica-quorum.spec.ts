import { REPLICA_REQUIRED_FOR_MS, ReplicaQuorum } from './replica-quorum.js';

const createInfo = (...lags) =>
  Object.fromEntries(lags.map((lag, index) => [`slave${index}`, `ip=::1,port=1,state=online,offset=1,lag=${lag}`]));

test.each([
  [[], 0],
  [[0, 1], 2],
  [[0, 3], 1],
  [[3, 3], 1],
])('replicas with the lags %j must confirm %i times', async (lags, expected) => {
  const info = { ...createInfo(...lags), slave9: 'ip=::1,port=1,state=wait_bgsave,offset=0,lag=0' };

  expect(await new ReplicaQuorum(async () => true).getRequiredCount(info)).toBe(expected);
});

test('a replica that disconnects is required until it is known not to have been promoted', async () => {
  let isCurrentPrimary = true;
  const quorum = new ReplicaQuorum(async () => isCurrentPrimary);
  const later = REPLICA_REQUIRED_FOR_MS + 1;
  expect(await quorum.getRequiredCount(createInfo(0, 0), 0)).toBe(2);

  expect(await quorum.getRequiredCount(createInfo(0), 1)).toBeUndefined();
  isCurrentPrimary = false;
  expect(await quorum.getRequiredCount(createInfo(0), later)).toBeUndefined();
  isCurrentPrimary = true;
  expect(await quorum.getRequiredCount(createInfo(0), later)).toBe(1);
});

test('a primary that is first seen during a failover confirms nothing', async () => {
  expect(await new ReplicaQuorum(async () => false).getRequiredCount(createInfo(0))).toBeUndefined();
});
