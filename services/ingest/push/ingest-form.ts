import { quote, UserError } from '../../../profile/errors.ts';
import { formatOfContent } from '../../../profile/formats/detect.ts';
import type { ImportedFile } from '../../../profile/formats/imported.ts';
import { readPprof } from '../../../profile/formats/pprof-read.ts';
import { parseServiceName, SERVICE_LABEL } from '../../../profile/labels.ts';
import { parsePyroscopeTimeMs } from '../../../profile/pyroscope-time.ts';
import type { Queries } from '../../../store/database.ts';
import { type NewPart, readNewChunks } from '../import/import-chunks.ts';
import type { LabelledRecording } from '../import/recording-batch.ts';
import { explained } from '../read-upload.ts';
import { parseAppName } from './app-name.ts';
import type { DecodedPush } from './decoded.ts';
import { readFolded, splitTypeSuffix } from './folded.ts';
import { readForm } from './form.ts';
import type { IngestQuery } from './ingest-api.ts';
import { readLabelledJfr } from './jfr.ts';
import { Allowance } from './limits.ts';
import { pprofRecordings } from './pprof.ts';
import { processLabels } from './push-labels.ts';

export interface IngestPush {
  body: Uint8Array;
  contentType: string;
  parameters: IngestQuery;
  /** The sender's. */
  address?: string;
}

type Format = 'pprof' | 'jfr' | 'folded' | 'lines';

function formatOf(given: string | undefined, bytes: Uint8Array): Format {
  if (given === 'pprof' || given === 'jfr' || given === 'folded' || given === 'lines') return given;
  if (given === 'collapsed') return 'folded';
  if (given) throw new UserError(`The format ${quote(given)} is not read. Send pprof, jfr, folded or lines.`);
  return formatOfContent(bytes);
}

/** A body that is no form is the part `profile`. */
async function partsOf({ body, contentType }: IngestPush, allowance: Allowance): Promise<Map<string, Uint8Array>> {
  const bytes = allowance.unzip(body);
  if (!/^multipart\//i.test(contentType)) return new Map([['profile', bytes]]);
  const parts = await readForm(bytes, contentType);
  if (parts.has('prev_profile')) {
    throw new UserError('The part "prev_profile" means running totals, which are not read. Upgrade the client.');
  }
  return new Map(Array.from(parts, ([name, part]) => [name, allowance.unzip(part)]));
}

/** 0 for a time that is not given. */
function timeOf(parameters: IngestQuery, name: 'from' | 'until'): number {
  const text = parameters[name] || '0';
  // Queries refuse so few digits. Here they are from a clock that was never set, and the profile is stored at its arrival.
  return /^\d{1,8}$/.test(text) ? Number(text) * 1000 : parsePyroscopeTimeMs(name, text, Date.now());
}

/** The client's times overrule those in the profile. `offsetMs` is the length of the start that was left out. */
function timed<Timed extends LabelledRecording>(recording: Timed, parameters: IngestQuery, offsetMs = 0): Timed {
  const fromMs = timeOf(parameters, 'from');
  const untilMs = timeOf(parameters, 'until');
  const durationMs = recording.durationMs || (fromMs && Math.max(0, untilMs - fromMs));
  // `from` may be that of the whole recording, or already that of its new part.
  const roomMs = untilMs ? Math.max(0, untilMs - durationMs - fromMs) : offsetMs;
  const givenMs = fromMs && fromMs + Math.min(offsetMs, roomMs);
  return { ...recording, durationMs, startMs: givenMs || recording.startMs || (untilMs && untilMs - durationMs) };
}

/** Pyroscope's Java agent makes a new recording for each push, and a receipt for each of its chunks would only take room. */
const JAVA_AGENT = 'javaspy';

/** Decodes a request to Pyroscope's `POST /ingest`. With `sql`, it leaves out the chunks of JFR that are stored. */
export async function decodeIngest(push: IngestPush, sql?: Queries): Promise<DecodedPush> {
  const { parameters } = push;
  const { app, labels: given } = parseAppName(parameters.name);
  if (parameters.spyName) given.set('pyroscope_spy', parameters.spyName);
  const labels = processLabels(given, push.address);
  const allowance = new Allowance();
  const parts = await partsOf(push, allowance);
  const partOr = (name: string): Uint8Array => parts.get(name) ?? new Uint8Array();
  const bytes = parts.get('jfr') ?? partOr('profile');
  if (bytes.length === 0)
    throw new UserError('The push holds no profile. Send it as the body, or as the part "profile" or "jfr".');

  const format = formatOf(parameters.format, bytes);
  const isText = format === 'folded' || format === 'lines';
  const service = parseServiceName(given.get(SERVICE_LABEL) || (isText ? splitTypeSuffix(app).service : app));
  const sender = { service, labels };
  const rate = Number(parameters.sampleRate);
  const rateHz = rate >= 0.001 && rate <= 1e9 ? rate : undefined;
  const readJfr = (storedBytes?: Map<string, number>): ImportedFile =>
    readLabelledJfr(bytes, partOr('labels'), labels, rateHz, storedBytes);
  const readNewPart = async (): Promise<NewPart> => {
    if (format === 'jfr' && sql && parameters.spyName !== JAVA_AGENT) {
      return readNewChunks(sql, bytes, { service, scope: JSON.stringify(['push', service, labels, rateHz]) }, readJfr);
    }
    const readText = (): ImportedFile => readFolded(bytes, app, parameters, rateHz);
    return {
      file: isText ? explained('The folded text cannot be read', readText) : readJfr(),
      offsetMs: 0,
      chunks: [],
    };
  };
  const read = async (): Promise<Omit<DecodedPush, 'identity'>> => {
    if (format !== 'pprof') {
      const { file, offsetMs, chunks, duplicate } = await readNewPart();
      const notice = file.warnings?.length ? `Of ${quote(service)}: ${file.warnings.join(' ')}` : undefined;
      // Like any profile, a recording that has nothing new counts again at another time.
      const isRepeated = duplicate && [0, duplicate.fromMs].includes(timeOf(parameters, 'from'));
      return { recordings: [timed({ ...file, ...sender }, parameters, offsetMs)], chunks, isRepeated, notice };
    }
    // Only the names that pyroscope-go gives its types there tell its block profile from its mutex profile.
    const isGoBlock = Buffer.from(partOr('sample_type_config')).includes('"block_duration"');
    const readAll = (): LabelledRecording[] => pprofRecordings(readPprof(bytes), sender, allowance, isGoBlock);
    return { recordings: explained('The profile is not sound pprof', readAll).map((one) => timed(one, parameters)) };
  };
  const decoded = await read();

  // A retry draws a new boundary for its form, so the parts are its identity rather than the body.
  const { name, from, until, sampleRate, spyName } = parameters;
  const sizes = Array.from(parts.values(), ({ length }) => length);
  const request = JSON.stringify(['ingest', name, from, until, format, sampleRate, spyName, sizes]);
  // Equal text in other units is another profile. Stored receipts of samples have no type in their hash.
  const hasOwnUnits = isText && (parameters.units ?? 'samples') !== 'samples';
  const typeByUnits = hasOwnUnits ? decoded.recordings[0].profiles[0].type : '';
  return { ...decoded, identity: [request, typeByUnits, ...parts.values()] };
}
