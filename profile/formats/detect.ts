import { UserError } from '../errors.ts';
import { isJfr } from './jfr/headers.ts';

/** Enough for the comments that `perf script --header` starts with. */
const HEAD_BYTES = 64 << 10;
/** The first byte of each field of a pprof profile. */
const PPROF_TAGS = [0x0a, 0x12, 0x1a, 0x22, 0x2a, 0x32, 0x38, 0x40, 0x48, 0x50, 0x5a, 0x60, 0x68, 0x6a, 0x70, 0x78];
const UNPACK = 'Unpack it, and send the profiles in it one by one';
const RECORD = 'Have the profiler write one of those';
const FOLD = 'Fold it first: perf script | stackcollapse-perf.pl';

/** What people send in place of a profile: how it starts, read as Latin-1; what it is; and what to do about it. */
const OTHER_FILES: readonly [start: RegExp, what: string, advice: string][] = [
  [/^PK[\cC\cE]/, 'a zip archive', UNPACK],
  [/^.{257}ustar {0,2}\0/s, 'a tar archive', UNPACK],
  [/^(?:\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d1AY|7z\xbc\xaf|\cD"M\cX)/, 'compressed, but not with gzip', 'Unpack it first'],
  [/^.\x8b\cH/s, 'gzipped twice', 'Unpack it once'],
  [/^(?:\x89PNG|\xff\xd8\xff|GIF8[79]a|%PDF-)/, 'a picture or a PDF', 'Send the profile that it was drawn from'],
  [/^(?:\xff\xfe|\xfe\xff|(?:[^\0]\0){4}|(?:\0[^\0]){4})/, 'text in UTF-16', 'Save it as UTF-8'],
  [/^JAVA PROFILE 1/, 'a heap dump', 'Record allocations instead'],
  [/^PERFILE2/, "perf's own data", FOLD],
  [/^(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[[{"])/, 'JSON', RECORD],
  [/^(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|svg)/i, 'HTML, SVG or XML', RECORD],
  [/^[^\n;#]{1,40} \d{1,10}(?:\/\d{1,10})? +(?:\[\d+\] +)?\d+\.\d{6,9}: /m, 'the output of perf script', FOLD],
  [
    /^(?:heap profile: +\d|\w+ profile: total \d|--- (?:heapz|contentionz?|mutex|threadz)\b)/,
    "pprof's old text form",
    'Fetch it without debug=1, or convert it with pprof -proto',
  ],
  [/^(?:Full thread dump |goroutine \d+ \[)/m, 'a thread dump', 'Record a profile instead'],
];

function refusal(what: string, advice: string): UserError {
  return new UserError(
    `The file is ${what}: neither collapsed text in UTF-8, a JFR recording nor a pprof profile. ${advice}.`,
  );
}

function latin1(bytes: Uint8Array): string {
  return Buffer.from(bytes).toString('latin1');
}

/** Whether the first line and the last end in a count. Then it is collapsed text, whatever its names hold. */
function endsInCounts(bytes: Uint8Array): boolean {
  const lineEnd = bytes.indexOf(0x0a);
  const lines = [bytes.subarray(0, lineEnd < 0 ? undefined : lineEnd), bytes];
  return lines.every((line) => /[ \t]\d+\s*$/.test(latin1(line.subarray(-40))));
}

/** Tells an unzipped file's format by its content. Refuses one that is plainly no profile, and says what it is. */
export function formatOfContent(bytes: Uint8Array): 'jfr' | 'pprof' | 'folded' {
  if (isJfr(bytes)) return 'jfr';
  if (endsInCounts(bytes)) return 'folded';
  const head = latin1(bytes.subarray(0, HEAD_BYTES));
  for (const [start, what, advice] of OTHER_FILES) if (start.test(head)) throw refusal(what, advice);
  // Protobuf has such bytes from its first fields on.
  if (!bytes.subarray(0, 256).some((byte) => byte < 9)) return 'folded';
  if (PPROF_TAGS.includes(bytes[0])) return 'pprof';
  throw refusal('of an unknown binary format', RECORD);
}
