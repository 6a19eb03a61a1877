import { ByteWriter, type SizeCheck } from '../bytes.ts';
import type { NamedTree } from '../frame-table.ts';

/** One line for each stack, with its weight. The format has no escapes, so `;` and line breaks in names are replaced. */
export function writeCollapsed({ tree, table }: NamedTree, checkSize: SizeCheck): Uint8Array {
  const names = table.frames.map(({ name }) => name.replaceAll(';', ':').replace(/[\r\n]/g, ' '));
  const writer = new ByteWriter();
  for (const [path, weight] of tree.stacks()) {
    const frames = path.reverse().map((key) => names[key]);
    checkSize(writer.bytes(Buffer.from(`${frames.join(';')} ${BigInt(weight)}\n`)).length);
  }
  return writer.finish();
}
