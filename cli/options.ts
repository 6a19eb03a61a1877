import { Command, InvalidArgumentError, Option } from 'commander';
import { messageOf } from '../profile/errors.ts';
import { type Labels, parseLabel } from '../profile/labels.ts';
import { parseDurationMs } from '../profile/time.ts';
import { LOG_LEVELS } from '../runtime/log.ts';

/** Makes a parser's error one that commander reports under the flag's name. */
export function flagParser<Value>(parse: (text: string, previous: Value) => Value): typeof parse {
  return (text, previous) => {
    try {
      return parse(text, previous);
    } catch (error) {
      throw new InvalidArgumentError(messageOf(error));
    }
  };
}

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Use a whole number from ${min} to ${max}.`);
  };
}

export const port = wholeNumber(0, 65535);
export const durationMs = flagParser<number>(parseDurationMs);

/** Parses a size such as `512MB`, in powers of 1024. */
export function byteSize(text: string): number {
  const match = /^(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?$/i.exec(text.trim());
  if (!match || Number(match[1]) === 0) throw new InvalidArgumentError('Use a size such as 512MB or 20GB.');
  return Math.ceil(Number(match[1]) * 1024 ** ' kmgt'.indexOf(match[2]?.toLowerCase() ?? ' '));
}

export function labelOption(description: string): Option {
  const addLabels = (text: string, labels: Labels): Labels => ({
    ...labels,
    ...Object.fromEntries(text.split(/,(?=[\w.]+=)/).map(parseLabel)),
  });
  return new Option('--label <key=value>', `${description}; repeat it, or join pairs with commas`)
    .argParser(flagParser(addLabels))
    .default({}, 'none');
}

export function logLevelOption(): Option {
  return new Option('--log-level <level>', 'least severe messages to log').choices(LOG_LEVELS).default('info');
}

/** A command whose every flag has a variable: `--http-port` is `FLEETFLAME_HTTP_PORT`, unless it names another. */
export class CommandWithVariables extends Command {
  override createCommand(name?: string): Command {
    return new CommandWithVariables(name);
  }

  override addOption(option: Option): this {
    const variable = `FLEETFLAME_${option.name().toUpperCase().replaceAll('-', '_')}`;
    const name = process.env[variable] ? variable : (option.envVar ?? variable);
    // Commander would take any value as given, even an empty one, or "false" for a switch.
    const isOff = (option.isBoolean() ? /^(|0|false|no)$/i : /^$/).test(process.env[name] ?? 'unset');
    option.envVar = isOff ? undefined : name;
    return super.addOption(option);
  }
}

export function httpUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return text;
  throw new InvalidArgumentError('Use an http or https URL, with no user or password before its host.');
}
