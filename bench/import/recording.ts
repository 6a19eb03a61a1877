import {
  appendFileSync,
  closeSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../runtime/package.ts';
import { folderOnce, startJvm } from '../../test/support/jvm.ts';
import { temporaryFolder, waitUntil } from '../../test/support/process.ts';

const MAX_RECORDING_MS = 900_000;
const enabled = (event: string, settings: Record<string, string> = {}): string =>
  `<event name="jdk.${event}">${Object.entries({ enabled: 'true', ...settings })
    .map(([name, value]) => `<setting name="${name}">${value}</setting>`)
    .join('')}</event>`;

/** Small allocation buffers make an event of every few objects, so a minute holds as many as hours of a service. */
const SETTINGS = `<configuration version="2.0">${[
  enabled('ActiveSetting'),
  enabled('ExecutionSample', { period: '1 ms' }),
  enabled('ObjectAllocationInNewTLAB', { stackTrace: 'true' }),
].join('')}</configuration>`;

/** The state byte of its header is 0 once a chunk is whole. */
function isFinished(path: string): boolean {
  const [file, state] = [openSync(path, 'r'), Buffer.of(1)];
  readSync(file, state, 0, 1, 64);
  closeSync(file);
  return state[0] === 0;
}

/** The JDK's own recording of javac, whose stacks are deep and seldom repeat, cut to whole chunks. It is made once. */
export async function javacRecording(leastBytes: number): Promise<string> {
  const cached = await folderOnce(packagePath('.cache', `javac-recording-${leastBytes}`), async (target) => {
    const folder = temporaryFolder();
    writeFileSync(join(folder, 'busy.jfc'), SETTINGS);
    const jvm = await startJvm({
      command: ['Compile', String(MAX_RECORDING_MS / 1000), packagePath('demo/java')],
      timeoutMs: MAX_RECORDING_MS,
      jvmArgs: [
        ...['-XX:TLABSize=4k', '-XX:-ResizeTLAB', `-XX:FlightRecorderOptions=repository=${folder}/chunks`],
        `-XX:StartFlightRecording=settings=${folder}/busy.jfc,maxsize=0`,
      ],
    });
    const finished = (): string[] =>
      readdirSync(folder, { recursive: true, encoding: 'utf8' })
        .filter((name) => name.endsWith('.jfr'))
        .sort()
        .map((name) => join(folder, name))
        .filter(isFinished);
    const bytesOf = (paths: string[]): number => paths.reduce((total, path) => total + statSync(path).size, 0);
    await waitUntil('the recording', () => bytesOf(finished()) >= leastBytes, MAX_RECORDING_MS).finally(() =>
      jvm.stop(),
    );
    const paths = finished();
    while (bytesOf(paths.slice(0, -1)) >= leastBytes) paths.pop();
    for (const path of paths) appendFileSync(join(target, 'javac.jfr'), readFileSync(path));
  });
  return join(cached, 'javac.jfr');
}
