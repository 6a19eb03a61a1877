// The body that each kind of receiver takes. Sentences hold names from JVMs, and so are untrusted.
import { type Finding, furtherEffects } from '../../../profile/findings/findings.ts';
import { ALERT_LIFE_MS, type ChannelFormat, type FindingEvent } from '../../../profile/findings/notifications.ts';
import { printable } from '../../../profile/printable.ts';

/** Two links and a sentence stay below 4,000 characters, past which chat services split a message. */
const MAX_LETTERS = 1000;
const MAX_LINK = 900;
const ZERO_WIDTH_SPACE = '\u200b';

export interface Message {
  event: FindingEvent | 'test';
  finding: Finding;
  /** Where people reach the dashboard, with no slash at its end. Empty if that is not known. */
  publicUrl: string;
  nowMs: number;
}

/** Splits what a chat service would read as a mention, a link, a host, an emoji, an escape or a template. */
function defused(text: string): string {
  return printable(text).replace(/[@#~:\]\\{](?=\S)|[.。](?=\p{L})|(?<=\d\.\d+)\.(?=\d)/gu, `$&${ZERO_WIDTH_SPACE}`);
}

/** Only some services decode `&lt;`, so angle brackets give way to their lookalikes. */
function plainText(text: string): string {
  const plain = defused(text).replaceAll('<', '‹').replaceAll('>', '›').replaceAll('&', `&${ZERO_WIDTH_SPACE}`);
  const letters = [...plain.replaceAll('`', "'")];
  return letters.length > MAX_LETTERS ? `${letters.slice(0, MAX_LETTERS - 1).join('')}…` : letters.join('');
}

function descriptionOf(finding: Finding): string {
  const further = furtherEffects(finding).map(({ name }) => name);
  return plainText(finding.sentence) + (further.length > 0 ? ` It also shows in ${further.join(', ')}.` : '');
}

function headingOf({ event, finding }: Message): string {
  return event === 'ended' ? `Ended: ${finding.title}` : finding.title;
}

/** A path would lead nowhere from a chat. */
function linksOf({ finding: { link, explainLink }, publicUrl }: Message): { title: string; url: string }[] {
  if (!publicUrl) return [];
  const links = [{ title: 'Evidence', url: publicUrl + (link.length > MAX_LINK ? '/findings' : link) }];
  if (explainLink && explainLink.length <= MAX_LINK) links.push({ title: 'Explain', url: publicUrl + explainLink });
  return links;
}

/** Google Chat refuses any field that it does not know. All three show text in backquotes as it is. */
function chat(message: Message): object {
  const links = linksOf(message).map(({ title, url }) => `<${url}|${title}>`);
  return { text: `${headingOf(message)}: \`${descriptionOf(message.finding)}\`\n${links.join(' · ')}`.trim() };
}

/** A `TextRun`, unlike a `TextBlock`, is not read as Markdown. */
function teams(message: Message): object {
  const content = {
    $schema: 'http://adaptivecards.io/schemas/adaptive-card.json',
    type: 'AdaptiveCard',
    version: '1.2',
    body: [
      { type: 'TextBlock', text: headingOf(message), weight: 'Bolder', wrap: true },
      { type: 'RichTextBlock', inlines: [{ type: 'TextRun', text: descriptionOf(message.finding) }] },
    ],
    actions: linksOf(message).map((link) => ({ type: 'Action.OpenUrl', ...link })),
  };
  return {
    type: 'message',
    attachments: [{ contentType: 'application/vnd.microsoft.card.adaptive', contentUrl: null, content }],
  };
}

/** Labels are an alert's identity, so they hold nothing that a revision of the finding changes. */
function alertmanager(message: Message): object {
  const { event, finding, nowMs } = message;
  const { id, service, kind, title, foundMs, endedMs = nowMs } = finding;
  const [evidence, explain] = linksOf(message);
  const endsMs = { found: nowMs + ALERT_LIFE_MS, ended: endedMs, test: nowMs + ALERT_LIFE_MS / 5 }[event];
  const labels =
    event === 'test'
      ? { alertname: 'FleetflameTest' }
      : { alertname: 'FleetflameFinding', service_name: service, kind, finding: String(id) };
  return [
    {
      labels,
      annotations: {
        summary: plainText(service ? `${title} in ${service}` : title),
        description: descriptionOf(finding),
        explain_url: explain?.url,
      },
      startsAt: new Date(foundMs).toISOString(),
      endsAt: new Date(Math.max(foundMs, endsMs)).toISOString(),
      generatorURL: evidence?.url,
    },
  ];
}

function json({ event, finding, publicUrl }: Message): object {
  const link = publicUrl + finding.link;
  const explainLink = finding.explainLink && publicUrl + finding.explainLink;
  const escaped = defused(finding.sentence).replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
  return { ...finding, link, explainLink, event, text: `${event === 'ended' ? 'Ended: ' : ''}${escaped} ${link}` };
}

export const BODIES: Record<ChannelFormat, (message: Message) => object> = { chat, teams, alertmanager, json };

/** What the test button sends. It has the fields of a real one, for receivers that check them. */
export function testFinding(nowMs: number): Finding {
  const sentence = 'This is a test from Fleetflame. Findings will arrive here.';
  const range = { from: String(nowMs), to: String(nowMs), baseFrom: String(nowMs), baseTo: String(nowMs) };
  const comparison = { query: 'cpu', base: 'cpu', ...range };
  const heading = { id: 0, service: '', foundMs: nowMs, title: 'Test', link: '/findings' };
  return { ...heading, kind: 'release', type: 'cpu', sentence, culprit: '', change: 0, comparison };
}
