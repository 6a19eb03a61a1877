import { ByteWriter, type SizeCheck } from '../bytes.ts';
import type { NamedTree } from '../frame-table.ts';
import { mayEndInGroupedCount } from './collapsed-read.ts';

/** One line for each stack, with its weight. The format has no escapes, so `;` and line breaks in names are replaced. */
export function writeCollapsed({ tree, table }: NamedTree, checkSize: SizeCheck): Uint8Array {
  const names = table.frames.map(({ name }) => name.replaceAll(';', ':').replace(/[\r\n]/g, ' '));
  const writer = new ByteWriter();
  for (const [path, weight] of tree.stacks()) {
    const stack = path
      .reverse()
      .map((key) => names[key])
      .join(';');
    const gap = mayEndInGroupedCount(`${stack} ${weight}`) ? '  ' : ' ';
    checkSize(writer.bytes(Buffer.from(`${stack}${gap}${BigInt(weight)}\n`)).length);
  }
  return writer.finish();
}
