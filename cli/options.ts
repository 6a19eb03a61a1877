import { Command, InvalidArgumentError, Option } from 'commander';
import { parseSwitch, unwrapped } from '../profile/control/settings.ts';
import { messageOf } from '../profile/errors.ts';
import { type Labels, parseLabelList } from '../profile/labels.ts';
import { LOG_LEVELS } from '../runtime/log.ts';

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Use a whole number from ${min} to ${max}.`);
  };
}

export const port = wholeNumber(0, 65535);

export function labelOption(description: string): Option {
  return new Option('--label <key=value>', `${description}; repeat it, or join pairs with commas`)
    .argParser((text, labels: Labels) => ({ ...labels, ...Object.fromEntries(parseLabelList(text)) }))
    .default({}, 'none');
}

export function logLevelOption(): Option {
  return new Option('--log-level <level>', 'least severe messages to log').choices(LOG_LEVELS).default('info');
}

/**
 * A command whose every flag has a variable: `--http-port` is `FLEETFLAME_HTTP_PORT`, unless it names another.
 * Values reach their parsers without stray space or quotes.
 */
export class CommandWithVariables extends Command {
  override createCommand(name?: string): Command {
    return new CommandWithVariables(name);
  }

  override addOption(option: Option): this {
    const own = `FLEETFLAME_${option.name().toUpperCase().replaceAll('-', '_')}`;
    const variable = unwrapped(process.env[own] ?? '') ? own : (option.envVar ?? own);
    const fromVariable = process.env[variable];
    // Commander would take an empty variable as given.
    option.envVar = fromVariable === undefined || unwrapped(fromVariable) ? variable : undefined;
    const { argChoices, parseArg: parse = (text: string): string => text } = option;
    if (!option.isBoolean()) {
      option.argParser((text, previous: string) => {
        const given = unwrapped(text);
        const value = argChoices?.find((choice) => choice.toLowerCase() === given.toLowerCase()) ?? given;
        return this.readSetting(text === fromVariable ? variable : `--${option.name()}`, () => parse(value, previous));
      });
    }
    super.addOption(option);
    if (!option.isBoolean()) return this;
    // Commander has just switched it on, whatever the variable holds.
    return this.on(`optionEnv:${option.name()}`, () => {
      const isOn = this.readSetting(variable, () => parseSwitch(fromVariable ?? ''));
      this.setOptionValueWithSource(option.attributeName(), isOn || undefined, isOn ? 'env' : 'default');
    });
  }

  /** Commander's own message would show the value, which may be a secret. */
  private readSetting<Value>(name: string, parse: () => Value): Value {
    try {
      return parse();
    } catch (error) {
      return this.error(`error: ${name} is not valid. ${messageOf(error)}`);
    }
  }
}
