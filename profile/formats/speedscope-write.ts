import { ByteWriter, type SizeCheck } from '../bytes.ts';
import type { NamedTree } from '../frame-table.ts';
import { sum } from '../model.ts';

const SCHEMA = 'https://www.speedscope.app/file-format-schema.json';

export function writeSpeedscope(
  { tree, table }: NamedTree,
  { name, unit }: { name: string; unit: string },
  checkSize: SizeCheck,
): Uint8Array {
  const frames = table.frames.map((frame) => ({ name: frame.name, file: frame.file || undefined }));
  const writer = new ByteWriter();
  const write = (text: string): void => checkSize(writer.bytes(Buffer.from(text)).length);
  /** An object's JSON without its closing brace. The samples can outgrow a string, so they are written one by one. */
  const opened = (fields: object): string => JSON.stringify(fields).slice(0, -1);

  const profile = {
    type: 'sampled',
    name,
    unit: ['nanoseconds', 'bytes'].includes(unit) ? unit : 'none',
    startValue: 0,
  };
  write(
    `${opened({ $schema: SCHEMA, exporter: 'fleetflame', name, shared: { frames } })},"profiles":[${opened(profile)},"samples":[`,
  );
  const weights: number[] = [];
  for (const [path, weight] of tree.stacks()) write(`${weights.push(weight) > 1 ? ',' : ''}[${path.reverse().join()}]`);
  write(`],"weights":${JSON.stringify(weights)},"endValue":${sum(weights)}}]}`);
  return writer.finish();
}
