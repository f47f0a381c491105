import type { KeyInput } from '../catalog/keys.js'
import type {
  CelCondition,
  ColumnSettings,
  DatasetDefinition,
  FieldDefinition,
  NestedDefinition,
  ObjectDefinition,
} from '../package/artifact.js'
import type { FieldTypeOf } from '../package/field-types.js'

export interface CelExpression {
  dialect: 'cel'
  source: string
}

export interface Ref {
  dialect: 'ref'
  object: string
  key: KeyInput
}

type Reference = KeyInput | { externalId: KeyInput } | Ref
type JsonValue =
  | string
  | number
  | bigint
  | boolean
  | null
  | Ref
  | readonly JsonValue[]
  | { readonly [key: string]: JsonValue | undefined }

type OneValue<Field extends FieldDefinition> = Field['type'] extends 'lookup' | 'master_detail' | 'tree' | 'user'
  ? Reference
  : Field extends {
        type: 'select' | 'radio' | 'multiselect' | 'checkboxes'
        options: readonly [unknown, ...unknown[]] & readonly { value: infer Option }[]
      }
    ? Option
    : Field['type'] extends FieldTypeOf<'decimal'>
      ? number | bigint | `${number}`
      : Field['type'] extends FieldTypeOf<'boolean'>
        ? boolean
        : Field['type'] extends FieldTypeOf<'date' | 'timestamp'>
          ? string | Date
          : Field['type'] extends FieldTypeOf<'json'>
            ? JsonValue
            : string

type FieldValue<Field extends FieldDefinition> = Field extends { multiple: true } | { type: FieldTypeOf<'list'> }
  ? readonly OneValue<Field>[]
  : OneValue<Field>

/** A declared object's row, without its computed fields. */
type RowOf<Definition extends ObjectDefinition> = {
  [Name in keyof Definition['fields'] as Definition['fields'][Name]['type'] extends 'formula' | 'summary'
    ? never
    : Name]: FieldValue<Definition['fields'][Name]> | null
} & Omit<
  { id: string; owner_id: string | null; created_at: string | Date; updated_at: string | Date },
  keyof Definition['fields']
>

/** A foreign key is written as its target's key. Its column's type can't tell that it is one, so its name does. */
type ExistingRow<Row> = {
  [Name in keyof Row]: Name extends `${string}${'Id' | '_id' | 'ID'}`
    ? Row[Name] | Reference
    : Row[Name] | { externalId: KeyInput }
}

type Cells<Row> = { readonly [Name in keyof Row]?: Row[Name] | CelExpression | Ref }
type KeyField<Row> = (keyof Row & string) | '$key'

/**
 * Marks a field of a row's type as holding nested records: `Role & { hints: Children<Hint> }`.
 * `Value` is the column that a bare value fills.
 */
export interface Children<Source, Value extends string = never> {
  readonly $children: Source
  readonly $value: Value
}

/** The marks that the `nested` setting implies. A child table that is given by its name takes any column. */
export type ChildrenIn<Nested> = {
  [Name in keyof Nested]: Children<
    (Nested[Name] extends { object: infer Source extends ObjectDefinition } ? Source : object) &
      (Nested[Name] extends { nested: infer Inner } ? ChildrenIn<Inner> : unknown),
    Nested[Name] extends { value: infer Value extends string } ? Value : never
  >
} extends infer Marks
  ? { readonly $nested: Marks }
  : never

/** A source's nested fields, whether it is marked with them or they are implied. */
type MarksOf<Source> = (Source extends { $nested: infer Marks } ? Marks : unknown) & {
  [Name in keyof Source as unknown extends Source[Name]
    ? never
    : Source[Name] extends Children<unknown, string>
      ? Name
      : never]: Source[Name]
}

type OwnColumns<Source> = Omit<Source, '$nested' | keyof MarksOf<Source>>

/** A table's name alone infers a type with no keys, and any column goes. */
type RowFor<Source> = Source extends ObjectDefinition
  ? RowOf<Source>
  : ExistingRow<keyof OwnColumns<Source> extends never ? Record<string, unknown> : OwnColumns<Source>>

type RecordOf<Source> = Cells<RowFor<Source>> & {
  readonly $when?: CelCondition
  readonly $key?: string
  readonly $was?: KeyInput | readonly KeyInput[]
} & NestedFields<MarksOf<Source>>

/** An empty type in its place would stop the compiler from refusing a record that has no known field. */
type NestedFields<Marks> = keyof Marks extends never
  ? unknown
  : { readonly [Name in keyof Marks]?: readonly ChildOf<Marks[Name]>[] | null }

type ChildOf<Mark> =
  Mark extends Children<infer Source, infer Value> ? RecordOf<Source> | BareValue<RowFor<Source>, Value> : never

/** Where the column's type is not known, it is whatever can be a key. */
type BareValue<Row, Value> = Value extends keyof Row
  ? (unknown extends Row[Value] ? Reference : NonNullable<Row[Value]>) | CelExpression | Ref
  : never

type NestedSettings<Mark> =
  Mark extends Children<infer Source, infer Value>
    ? Omit<NestedDefinition, keyof Settings<Source> | 'object' | 'parent' | 'value'> &
        Settings<Source> & {
          object: string | ObjectDefinition
          parent: ColumnOf<Source> | readonly ColumnOf<Source>[]
        } & ([Value] extends [never] ? { value?: undefined } & Keyed<Source> : { value: Value & ColumnOf<Source> })
    : never

type ColumnOf<Source> = keyof RowFor<Source> & string

/** The settings that name columns. */
interface Settings<Source, Row = RowFor<Source>> {
  externalId?: KeyField<Row> | readonly KeyField<Row>[]
  columns?: { readonly [Name in keyof Row]?: ColumnSettings }
  onRemove?: 'keep' | 'delete' | { set: Cells<Row> }
  nested?: { readonly [Name in keyof MarksOf<Source>]: NestedSettings<MarksOf<Source>[Name]> }
}

/** The key defaults to `name`, so a row without that column must name its own, unless it needs none. */
type Keyed<Source> = 'name' extends keyof RowFor<Source> ? unknown : { externalId: unknown } | { mode: 'insert' }

export type Seed<Source> = Omit<DatasetDefinition, keyof Settings<Source> | 'object' | 'records'> &
  Settings<Source> & { records?: readonly RecordOf<Source>[] } & Keyed<Source>
