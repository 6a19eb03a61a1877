// Holds 8 MB and spins, under Pyroscope's client, for two minutes at most. V8 samples from a thread, with no timer signal.
import pyroscope from '@pyroscope/nodejs';

pyroscope.init({
  appName: 'node',
  serverAddress: process.argv[2],
  tags: { env: 'test' },
  flushIntervalMs: 500,
  heap: { samplingIntervalBytes: 16_384 },
});
pyroscope.start();

function hold() {
  const arrays = [];
  for (let i = 0; i < 1000; i++) arrays.push(new Array(1000).fill(i));
  return arrays;
}

function spin() {
  for (const endMs = Date.now() + 100; Date.now() < endMs; );
}

globalThis.held = hold();
setInterval(() => pyroscope.wrapWithLabels({ job: 'spin' }, spin), 200);
setTimeout(() => process.exit(1), 120_000);
