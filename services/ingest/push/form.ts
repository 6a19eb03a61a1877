import { Busboy } from '@fastify/busboy';
import { messageOf, UserError } from '../../../profile/errors.ts';

const MAX_PARTS = 8;

/** The parts of a `multipart/form-data` body, by name. */
export function readForm(body: Uint8Array, contentType: string): Promise<Map<string, Uint8Array>> {
  return new Promise<Map<string, Uint8Array>>((resolve, reject) => {
    const parts = new Map<string, Uint8Array>();
    const form = new Busboy({
      headers: { 'content-type': contentType },
      limits: { parts: MAX_PARTS },
      isPartAFile: () => true,
    });
    form.on('file', (name, stream) => {
      const chunks: Buffer[] = [];
      stream.on('data', (chunk) => chunks.push(chunk)).on('error', reject);
      stream.on('end', () => {
        if (parts.has(name)) reject(new Error('two parts have the same name'));
        parts.set(name, Buffer.concat(chunks));
      });
    });
    form.on('partsLimit', () => reject(new Error(`it has more than ${MAX_PARTS} parts`)));
    form.on('error', reject).on('finish', () => resolve(parts));
    form.end(body);
  }).catch((error) => {
    throw new UserError(`The multipart body is cut off or damaged (${messageOf(error)}). Send it again.`);
  });
}
