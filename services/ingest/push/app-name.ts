import { quote, UserError } from '../../../profile/errors.ts';

/** Splits Pyroscope's `app{key=value,key=value}`. Values are not quoted, and end at a comma. */
export function parseAppName(text: string): { app: string; labels: Map<string, string> } {
  const refusal = (cause: string): UserError =>
    new UserError(`The name ${quote(text)} ${cause}. Write it as app or app{key=value,key=value}.`);
  const [app] = text.split('{', 1);
  const rest = text.slice(app.length).trim();
  if (app.trim() === '') throw refusal('names no application');
  if (rest !== '' && !rest.endsWith('}')) throw refusal('does not end in "}"');
  const labels = new Map<string, string>();
  for (const pair of rest.slice(1, -1).split(',')) {
    if (pair.trim() === '') continue;
    const equals = pair.indexOf('=');
    if (equals < 0) throw refusal(`has a label with no value, ${quote(pair)}`);
    labels.set(pair.slice(0, equals).trim(), pair.slice(equals + 1).trim());
  }
  return { app: app.trim(), labels };
}
