import { expect, test } from 'vitest';
import { parseContainerPlace } from './container-of.ts';
import { readPod, soleWriter } from './pod.ts';

const UID = '7d1c0a52-3b9e-4f60-8a17-5c2e9d4b6f03';

function pod(metadata = {}, container = {}, volumes = []) {
  return readPod({
    metadata: { uid: UID, name: 'p', namespace: 'shop', creationTimestamp: '2026-03-01T00:00:05Z', ...metadata },
    spec: { containers: [{ name: 'app', ...container }], volumes },
  });
}

test.each([
  ['ReplicaSet', 'order-api-6d4cf56db6', 'order-api'],
  ['ReplicaSet', 'order-api', 'order-api'],
  ['ReplicaSet', 'orders', 'orders'],
  ['StatefulSet', 'kafka-1', 'kafka-1'],
  ['Job', `report-${Date.parse('2026-03-01T00:00:00Z') / 60_000}`, 'report'],
  ['Job', 'backfill-20260301', 'backfill-20260301'],
  ['Pod', 'driver-8f3a', ''],
  ['Node', 'node-1', ''],
])('a pod of the %s %s is of the workload "%s"', (kind, name, workload) => {
  const ownerReferences = [
    { kind: 'ConfigMap', name: 'other' },
    { kind, name, controller: true },
  ];
  expect(pod({ ownerReferences, labels: { 'pod-template-hash': '6d4cf56db6' } }).workload).toBe(workload);
});

test.each([
  ['shop/app:1.4.2', '1.4.2'],
  ['images.test:5000/app:v2@sha256:0a1b', 'v2'],
  ['images.test:5000/app', ''],
  ['app@sha256:0a1b', ''],
  ['app:latest', ''],
])('the image %s has the version "%s"', (image, version) => {
  expect(pod({}, { image }).containers[0].version).toBe(version);
});

test.each([
  ['spool=/ff/spool', 'own/spool'],
  ['service=a,spool=/ff/', 'own'],
  ['spool=/ff//a%20b', 'own/a b'],
  ['spool=/ff/part/spool', 'own/sub/spool'],
  ['spool=/ff/host/spool', undefined],
  ['spool=/ff/expr/spool', undefined],
  ['spool=/ffx/spool', undefined],
  ['spool=/ff/../etc', undefined],
  ['spool=ff/spool', undefined],
  ['service=a', undefined],
])('the agent options %s lead to the emptyDir %s', (options, spool) => {
  const agent = `-agentpath:/ff/libfleetflame.so=${options}`;
  const volumeMounts = [
    { name: 'own', mountPath: '/ff' },
    { name: 'own', mountPath: '/ff/part/', subPath: 'sub' },
    { name: 'own', mountPath: '/ff/expr', subPathExpr: '$(POD)' },
    { name: 'host', mountPath: '/ff/host' },
  ];
  for (const launch of [{ env: [{}, { value: `-Xmx1g\n "${agent}" -ea` }] }, { args: ['java', agent] }]) {
    const volumes = [{ name: 'own', emptyDir: {} }, { name: 'host' }];
    expect(pod({}, { ...launch, volumeMounts }, volumes).containers[0].spool).toBe(spool);
  }
});

test("an ended run is a container's only if no other can have written to its spool", () => {
  const volumeMounts = [{ name: 'own', mountPath: '/ff' }];
  const writing = (name, spool) => ({
    name,
    volumeMounts,
    args: [`-agentpath:/ff/libfleetflame.so=spool=/ff/${spool}`],
  });
  const writerBeside = (containers, initContainers = []) => {
    const spec = {
      containers: [writing('app', 'a'), ...containers],
      initContainers,
      volumes: [{ name: 'own', emptyDir: {} }],
    };
    return soleWriter(readPod({ metadata: { uid: UID }, spec }), 'own/a')?.name;
  };
  const silent = { name: 'other', volumeMounts };
  expect(writerBeside([writing('second', 'b'), { name: 'proxy' }], [silent])).toBe('app');
  expect(writerBeside([writing('second', 'a')])).toBeUndefined();
  expect(writerBeside([silent])).toBeUndefined();
  expect(writerBeside([], [{ ...silent, restartPolicy: 'Always' }])).toBeUndefined();
});

test('only "true" opts a pod in, in any letter case', () => {
  const isAnnotated = (value) => pod({ annotations: { 'fleetflame/profile': value } }).isAnnotated;
  expect(['true', ' True', 'false', '', undefined].map(isAnnotated)).toEqual([true, true, false, false, false]);
});

test("a static pod goes by the kubelet's id, which cannot be that of an ordinary pod", () => {
  const uid = (id) => pod({ annotations: { 'kubernetes.io/config.mirror': id } }).uid;
  expect([uid('ab'.repeat(16)), uid(UID.replace('7', '8'))]).toEqual(['ab'.repeat(16), UID]);
});

test.each([
  [`/var/lib/kubelet/pods/${UID}/containers/app/5e0c11fa /dev/termination-log`, true],
  [`/${UID}/containers/app/5e0c11fa//deleted /tmp/why`, true],
  [`/var/lib/kubelet/pods/${UID}/volume-subpaths/config/app/0 /etc/app`, false],
  [`/ /var/lib/kubelet/pods/${UID}/containers/app/5e0c11fa`, false],
])('the mount %s names a container: %s', (mount, isNamed) => {
  const mountInfo = `90 80 0:51 / / ro - overlay overlay rw\n91 90 8:1 ${mount} rw - ext4 /dev/sda1 rw\n`;
  expect(parseContainerPlace(mountInfo)).toEqual(isNamed ? { podUid: UID, container: 'app' } : undefined);
});
