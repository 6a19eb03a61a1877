import { randomBytes } from 'node:crypto';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bootId, namespaceOf, readStat } from '../../agent/host/discovery/proc.ts';
import { ByteWriter } from '../../profile/bytes.ts';
import { type Field, message } from '../support/protobuf.ts';

export const PERIOD = 10_000_000;

export interface MadeUpSample {
  /** Root first. */
  frames: string[];
  count: number;
  weight?: number;
  thread?: string;
  /** Further pprof labels, such as `endpoint`. */
  labels?: Record<string, string>;
}

function packed(numbers: number[]): Uint8Array {
  return numbers.reduce((writer, number) => writer.varint(number), new ByteWriter()).finish();
}

/** A window in the agent's layout, with known content. */
export function windowFile(
  samples: MadeUpSample[],
  startMs: number,
  comments: string[] = [],
  durationMs = 1000,
  type = 'cpu',
) {
  const strings = new Map([['', 0]]);
  const text = (value: string) => strings.get(value) ?? strings.set(value, strings.size).size - 1;
  const names = [...new Set(samples.flatMap(({ frames }) => frames))];
  const ids = new Map(names.map((name, index) => [name, index + 1]));
  const fields: Field[] = [
    [1, message([1, text('samples')], [2, text('count')])],
    [1, message([1, text(type)], [2, text('nanoseconds')])],
    ...samples.map(({ frames, count, weight = count * PERIOD, thread = 'main', labels }): Field => {
      const locations = packed(frames.map((name) => ids.get(name) ?? 0).reverse());
      const all = Object.entries({ thread, ...labels }).map(
        ([name, value]): Field => [3, message([1, text(name)], [2, text(value)])],
      );
      return [2, message([1, locations], [2, packed([count, weight])], ...all)];
    }),
    [3, message([1, 1], [5, text('[java]')])],
    ...[...ids].flatMap(([name, id]): Field[] => [
      [4, message([1, id], [2, 1], [4, message([1, id], [2, name.length])])],
      [5, message([1, id], [2, text(name)], [4, text('Source.java')])],
    ]),
    [9, startMs * 1e6],
    [10, durationMs * 1e6],
    [12, PERIOD],
    ...comments.map((comment): Field => [13, text(comment)]),
  ];
  const table = [...strings.keys()].map((value): Field => [6, Buffer.from(value)]);
  return Buffer.concat([...fields, ...table].map((field) => message(field)));
}

/** Plays an agent's part in a spool. Unless `info` says otherwise, its process is this one, and so alive. */
export class MadeUpRun {
  readonly id = randomBytes(16).toString('hex');
  readonly folder: string;
  samples = 0;
  private sequence = 0;

  constructor(spool: string, info: object = {}) {
    this.folder = join(spool, 'v1', this.id);
    mkdirSync(this.folder, { recursive: true });
    const run = {
      runId: this.id,
      pid: process.pid,
      pidNamespace: namespaceOf('self', 'pid'),
      processStartTicks: readStat(process.pid)?.startTicks,
      bootId: bootId(),
      jvmStartMs: Date.now(),
      service: 'shop',
      javaVersion: '17.0.15',
      mode: 'async',
      windowNanos: 1e9,
    };
    this.publish('run.json', JSON.stringify({ ...run, ...info }));
  }

  publish(name: string, content: string | Uint8Array): void {
    writeFileSync(join(this.folder, `.${name}`), content);
    renameSync(join(this.folder, `.${name}`), join(this.folder, name));
  }

  nextName(): string {
    return `${String(this.sequence++).padStart(8, '0')}.cpu.pprof`;
  }

  addWindow(samples: MadeUpSample[], comments: string[] = []): void {
    this.samples += samples.reduce((total, { count }) => total + count, 0);
    this.publish(this.nextName(), windowFile(samples, Date.now() - 1000, comments));
  }

  end(): void {
    this.publish('end.json', JSON.stringify({ endMs: Date.now(), windows: this.sequence }));
  }
}

/** `count` distinct stacks of one sample each. */
export function distinctStacks(count: number, name = 'step'): MadeUpSample[] {
  return Array.from({ length: count }, (_, i) => ({ frames: ['shop.Main.main', `shop.Cart.${name}${i}`], count: 1 }));
}
