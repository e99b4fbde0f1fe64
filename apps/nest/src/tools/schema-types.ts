/** The type of a tool's arguments: the output of a Standard Schema, or the values that a literal JSON Schema accepts. */
export type ToolArguments<Schema> = Schema extends { '~standard': { types?: { output: infer Output } | undefined } }
  ? Output
  : JsonObject<Schema>;

/** A keyword that is not listed here, such as `$ref`, gives `unknown`. */
type JsonValue<Schema> = Schema extends { const: infer Value }
  ? Value
  : Schema extends { enum: readonly (infer Value)[] }
    ? Value
    : Schema extends { type: infer Type }
      ? ValueOfType<Type extends readonly (infer Name)[] ? Name : Type, Schema>
      : Schema extends { anyOf: readonly (infer Option)[] } | { oneOf: readonly (infer Option)[] }
        ? JsonValue<Option>
        : unknown;

type ValueOfType<Type, Schema> = Type extends keyof Primitives
  ? Primitives[Type]
  : Type extends 'array'
    ? (Schema extends { items: infer Item } ? JsonValue<Item> : unknown)[]
    : Type extends 'object'
      ? JsonObject<Schema>
      : unknown;

interface Primitives {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
  null: null;
}

type JsonObject<Schema> = Schema extends { properties: infer Properties }
  ? Flatten<
      { [Key in keyof Properties & RequiredKeys<Schema>]: JsonValue<Properties[Key]> } & {
        [Key in Exclude<keyof Properties, RequiredKeys<Schema>>]?: JsonValue<Properties[Key]>;
      }
    >
  : Record<string, unknown>;

type RequiredKeys<Schema> = Schema extends { required: readonly (infer Key)[] } ? Key : never;

type Flatten<Value> = { [Key in keyof Value]: Value[Key] };
