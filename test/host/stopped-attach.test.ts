import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { Attacher } from '../../agent/host/attach/attacher.ts';
import { parseAttachRule } from '../../agent/host/attach/rules.ts';
import { JvmScanner } from '../../agent/host/discovery/scanner.ts';
import { temporaryFolder } from '../support/process.ts';
import { startOnPostgres } from '../support/server.ts';
import { switchSampling, totalOf } from './control-client.ts';
import { testDaemon, testJvm, uniqueService } from './support.ts';

const hasAgent = ({ pid }) => readFileSync(`/proc/${pid}/maps`, 'utf8').includes('libfleetflame');

/** Old enough for a daemon to attach to it at once. */
async function settledJvm(service: string) {
  const jvm = await testJvm({ command: ['Scenes', 'await', 'burn=300', 'await'], env: { OTEL_SERVICE_NAME: service } });
  await jvm.printed('waiting');
  await sleep(3000);
  return jvm;
}

test('a new daemon attaches to nothing while the fleet is stopped, and does once it is resumed', async () => {
  const service = uniqueService();
  const [server, jvm] = await Promise.all([startOnPostgres(), settledJvm(service)]);
  onTestFinished(async () => void (await server.stop()));
  await switchSampling(server, '*', 'off');
  const options = { attach: [parseAttachRule(`service=${service}`)], attachOptions: 'window=300ms' };
  const spool = temporaryFolder();
  const { daemon } = await testDaemon(server.grpcAddress, spool, options);
  await expect
    .poll(() => daemon.status().jvms.find(({ pid }) => pid === jvm.pid)?.reason)
    .toBe('Waiting to attach until sampling is resumed');
  // This waits for any attach that has begun.
  await daemon.stop();
  expect(hasAgent(jvm)).toBe(false);

  await switchSampling(server, '*', 'on');
  await testDaemon(server.grpcAddress, spool, options);
  await expect.poll(() => hasAgent(jvm)).toBe(true);
  jvm.resume();
  await expect.poll(() => totalOf(server, 'cpu')).toBeGreaterThan(0);
});

test('a stop also holds for a JVM that was waiting for its turn', async () => {
  const jvm = await settledJvm(uniqueService());
  const own = (await new JvmScanner().scan(() => false)).filter(({ pid }) => pid === jvm.pid);
  const attacher = new Attacher({
    spools: [temporaryFolder()],
    attachOptions: '',
    records: { crashReason: () => '' },
    log: pino({ enabled: false }),
    onChange: () => {},
  });
  onTestFinished(() => attacher.stop());
  let [isStopped, asks] = [false, 0];
  attacher.attachTo(own, () => ++asks > 0 && isStopped);
  isStopped = true;
  await expect.poll(() => asks).toBe(2);
  expect(hasAgent(jvm)).toBe(false);

  attacher.attachTo(own, () => false);
  await expect.poll(() => hasAgent(jvm)).toBe(true);
});
