import { readdirSync } from 'node:fs';
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { packagePath } from '../runtime/package.ts';

export interface BenchOptions {
  /** Run for seconds only, to check that the benchmark works. Its figures mean little. */
  quick: boolean;
  /** These replace the usual values of the server's benchmarks. The comment on each `run` says which it takes. */
  jvms?: number;
  seconds?: number;
  steps?: number;
}

const SUFFIX = '.bench.ts';
const { values, positionals: prefixes } = parseArgs({
  allowPositionals: true,
  options: {
    quick: { type: 'boolean', default: false },
    jvms: { type: 'string' },
    seconds: { type: 'string' },
    steps: { type: 'string' },
  },
});
const options: BenchOptions = { quick: values.quick };
for (const name of ['jvms', 'seconds', 'steps'] as const) {
  if (values[name] === undefined) continue;
  if (!/^[1-9]\d*$/.test(values[name])) throw new Error(`--${name} takes a whole number above 0.`);
  options[name] = Number(values[name]);
}
const names = readdirSync(packagePath('bench'), { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith(SUFFIX))
  .map((file) => file.slice(0, -SUFFIX.length))
  .sort();
const chosen = names.filter((name) => prefixes.length === 0 || prefixes.some((prefix) => name.startsWith(prefix)));
if (chosen.length === 0) {
  console.error(`No benchmark starts with ${prefixes.join(' or ')}. Choose from:\n  ${names.join('\n  ')}`);
  process.exit(1);
}

console.log(`${cpus().length} cores of ${cpus()[0].model}, Node ${process.version}`);
for (const name of chosen) {
  console.log(`\n## ${name}\n`);
  const benchmark: { run(options: BenchOptions): Promise<void> } = await import(`./${name}${SUFFIX}`);
  await benchmark.run(options);
}
// Servers that a benchmark has left running end with this process, and would keep it alive.
process.exit();
