import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Folder } from '../../agent/host/folder.ts';
import { MissedPods } from '../../agent/host/kubernetes/missed-pods.ts';
import { NodePods } from '../../agent/host/kubernetes/node-pods.ts';
import { readPod } from '../../agent/host/kubernetes/pod.ts';
import { Ledger } from '../../agent/host/outbox/loss-ledger.ts';
import { MAX_AGE_MS, Outbox } from '../../agent/host/outbox/outbox.ts';
import { Collector } from '../../agent/host/spool/collector.ts';
import { RunRecords } from '../../agent/host/spool/records.ts';
import { floorTo } from '../../profile/time.ts';
import { fleetflame, temporaryFolder } from '../support/process.ts';
import { MadeUpRun } from './made-up-run.ts';
import { brokenServer } from './support.ts';

const pod = readPod({
  metadata: {
    uid: 'u',
    name: 'p',
    namespace: 'shop',
    creationTimestamp: '',
    annotations: { 'fleetflame/service': 'noted' },
  },
  spec: { containers: [{ name: 'app', image: 'app:1.4.2' }] },
});

/** Follows a run whose process is out of sight, in a spool of that pod's. */
async function follow(info: object, owner = { pod, container: pod.containers[0] }) {
  const [spool, log, state] = [temporaryFolder(), pino({ enabled: false }), Folder.open(temporaryFolder())];
  const [host, port] = (await brokenServer()).split(':');
  const pods = new NodePods({ node: 'n', podsFolder: spool, access: { host, port, accountFolder: spool } }, log);
  const onPodEnd = vi.fn();
  const records = new RunRecords(state, log);
  const collector = new Collector({
    ...{ pods, log, onPodEnd, onChange: () => {}, exactThreadNames: false },
    outbox: new Outbox(state, { maxBytes: 1e6, maxAgeMs: MAX_AGE_MS }, records.runs, log),
    records,
    host: { name: 'n', labels: { version: 'of-the-daemon' } },
  });
  onTestFinished(() => pods.stop().then(() => collector.close()));
  const run = new MadeUpRun(spool, { bootId: 'other', ...info });
  await collector.follow(Folder.open(spool), { owner });
  const [{ labels, record }] = collector.openRuns();
  return { run, collector, records, onPodEnd, labels, service: record.description.service };
}

test.each([
  [{ service: '', otelServiceName: 'otel' }, 'noted', '1.4.2'],
  [{ service: 'own', otelResourceAttributes: 'service.version=otel' }, 'own', 'otel'],
  [{ service: '', labels: { version: 'own' } }, 'noted', 'own'],
])('a JVM in a pod that says %j is %s, version %s', async (info, service, version) => {
  expect(await follow(info)).toMatchObject({ service, labels: { version, namespace: 'shop', container: 'app' } });
});

test("an ended run in a spool that containers share gets no container's name or tag", async () => {
  const { labels } = await follow({}, { pod, container: undefined });
  expect([labels.pod, labels.container, labels.version]).toEqual(['p', undefined, 'of-the-daemon']);
});

test("the end of a pod's JVM is noticed without waiting for a round", async () => {
  const { run, onPodEnd } = await follow({});
  run.end();
  await expect.poll(() => onPodEnd).toHaveBeenCalled();
});

test('a crash in a pod is remembered for its namespace, whatever uid the next pod gets', async () => {
  const { run, collector, records } = await follow({ service: 'fragile' });
  run.publish('crash.json', '{"reason": "It died in a stack walk"}');
  collector.openRuns()[0].record.lastSignMs = 0;
  await collector.collect(true, () => {});
  const reasons = ['shop', 'other'].map((namespace) => records.crashReason({ uid: 165_536, namespace }, 'fragile'));
  expect(reasons).toEqual(['It died in a stack walk', undefined]);
});

test('a pod that came and went unseen is recorded once, and no other is', async () => {
  const [podsFolder, log] = [temporaryFolder(), pino({ enabled: false })];
  const [host, port] = (await brokenServer()).split(':');
  const pods = new NodePods({ node: 'n', podsFolder, access: { host, port, accountFolder: podsFolder } }, log);
  onTestFinished(() => pods.stop());
  const ledger = new Ledger(Folder.open(temporaryFolder()), log);
  const runs = { id: { pod: { labels: { namespace: 'shop', pod: 'collected' } }, labels: {} } };
  const missed = new MissedPods(pods, { name: 'n', labels: { env: 'prod' } }, runs, ledger);
  const nowMs = floorTo(Date.now(), 1000);
  const add = (name: string, endMs = nowMs, initContainers = []) => {
    const env = [{ value: '-agentpath:/f/libfleetflame.so=service=job,spool=/f/spool' }];
    const containers = [{ name: 'app', image: 'app:2', env, volumeMounts: [{ name: 'f', mountPath: '/f' }] }];
    const terminated = { startedAt: new Date(endMs - 3000).toISOString(), finishedAt: new Date(endMs).toISOString() };
    const object = {
      metadata: { uid: name, name, namespace: 'shop' },
      spec: { containers, initContainers, volumes: [{ name: 'f', emptyDir: {} }] },
      status: { containerStatuses: [{ name: 'app', state: { terminated } }] },
    };
    pods.watch.pods.set(name, readPod(object));
  };
  for (const name of ['missed', 'collected', 'still-there']) add(name);
  add('before-the-daemon', nowMs - 60_000);
  add('with-sidecar', nowMs, [{ name: 'daemon', args: ['agent', '--spool=/f/spool'] }]);
  mkdirSync(join(podsFolder, 'still-there/volumes/kubernetes.io~empty-dir/f'), { recursive: true });

  missed.record();
  const labels = { env: 'prod', pod: 'missed', container: 'app', version: '2' };
  const time = { fromMs: nowMs - 3000, toMs: nowMs + 1000 };
  expect(ledger.state.records).toMatchObject([{ service: 'job', cause: 'pod_missed', labels, ...time }]);
  ledger.settle(ledger.take(), { outcome: 'stored', reason: '' });
  missed.record();
  expect(ledger.state.records).toEqual([]);
});

test('--kubernetes-node outside a pod says what is missing', async () => {
  const args = ['agent', '--kubernetes-node', 'n', '--server', await brokenServer(), '--state', temporaryFolder()];
  const { code, stderr } = await fleetflame(args, { env: { KUBERNETES_SERVICE_HOST: '' } });
  expect([code, stderr]).toEqual([1, expect.stringContaining('KUBERNETES_SERVICE_HOST is not set')]);
});
