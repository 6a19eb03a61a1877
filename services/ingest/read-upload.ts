import { gunzipSync } from 'node:zlib';
import { messageOf, UserError } from '../../profile/errors.ts';
import { importCollapsed } from '../../profile/formats/collapsed-read.ts';
import { formatOfContent } from '../../profile/formats/detect.ts';
import type { ImportedFile } from '../../profile/formats/imported.ts';
import { importJfr } from '../../profile/formats/jfr/import.ts';
import { decodeModifiedUtf8 } from '../../profile/formats/jfr/modified-utf8.ts';
import { importPprof } from '../../profile/formats/pprof-import.ts';
import { codeOf } from '../../store/database.ts';
import { type ImportQuery, MAX_IMPORT_BYTES } from './import/import-api.ts';

const LEAST_UNZIP_BYTES = 16 << 10;
const MAX_DEFLATE_RATIO = 1032;

/** Unzips a body that starts as gzip does, and returns any other as it is. */
export function unzipped(body: Uint8Array, maxBytes = MAX_IMPORT_BYTES): Uint8Array {
  if (body[0] !== 0x1f || body[1] !== 0x8b) return body;
  try {
    // The last four bytes claim the size. If they are right, the result is made in one piece and never copied.
    const claimedBytes = Buffer.from(body.subarray(-4)).readUInt32LE();
    const chunkSize = Math.min(claimedBytes, maxBytes, body.length * MAX_DEFLATE_RATIO) + LEAST_UNZIP_BYTES;
    return gunzipSync(body, { maxOutputLength: maxBytes, chunkSize });
  } catch (error) {
    if (codeOf(error) === 'ERR_BUFFER_TOO_LARGE')
      throw new UserError(`The file unzips to more than ${maxBytes >> 20} MB. Send it in parts.`, 'too-large');
    throw new UserError(`The gzipped file is cut off or damaged (${messageOf(error)}). Copy or record it again.`);
  }
}

/** Completes the clause with which a reader refuses a file. */
export function explained<Result>(subject: string, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    if (codeOf(error) === 'ERR_ENCODING_INVALID_ENCODED_DATA')
      throw new UserError('The text is not UTF-8. Save it as UTF-8.');
    if (!(error instanceof UserError)) throw error;
    if (error.refusal !== 'too-large') throw new UserError(`${subject}: ${error.message}.`);
    throw new UserError(`The profile is too large: ${error.message}. Import it in parts.`, 'too-large');
  }
}

function readFile(bytes: Uint8Array, { type, rate }: ImportQuery): ImportedFile {
  const format = formatOfContent(bytes);
  if (format === 'jfr') {
    if (type !== undefined)
      throw new UserError('A JFR recording names its own types. Leave out "type", which is for collapsed text.');
    return explained('The JFR recording cannot be read', () => importJfr(bytes, { periodNanos: rate && 1e9 / rate }));
  }
  if (format === 'folded') {
    return explained('The collapsed text cannot be read', () =>
      importCollapsed(decodeModifiedUtf8(bytes, { fatal: true }), type?.toLowerCase(), rate),
    );
  }
  const file = explained('The file is neither collapsed text in UTF-8 nor a sound pprof profile', () =>
    importPprof(bytes),
  );
  if (type !== undefined || rate !== undefined) {
    throw new UserError(
      'A pprof file names its own types and period. Leave out "type" and "rate", which are for collapsed text.',
    );
  }
  return file;
}

/** Reads an uploaded profile, whose format is told by its content. */
export function readUpload(body: Uint8Array, parameters: ImportQuery): ImportedFile {
  const file = readFile(unzipped(body), parameters);
  const profiles = file.profiles.filter(({ profile }) => profile.stacks.length > 0);
  if (profiles.length === 0) {
    const reasons = file.skipped.map(({ type, reason }) => ` The type ${type} is left out. ${reason}`).join('');
    const advice =
      file.format === 'jfr'
        ? 'Record for longer, or with settings=profile.'
        : 'Send a JFR recording, a pprof profile or collapsed text as the body.';
    throw new UserError(`The file holds no samples to import.${reasons} ${advice}`);
  }
  return { ...file, profiles };
}
