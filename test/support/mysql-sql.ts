// The suite's own SQL is written once, in what SQLite and PostgreSQL share. This says the same to MySQL.

const NAME = String.raw`(?:"[^"]+"|\w+)`
const REFERENCE = new RegExp(
  String.raw`\s+references\s+(${NAME})(\s*\([^)]*\))?((?:\s+on (?:delete|update) (?:cascade|restrict|no action|set null))*)`,
  'i',
)
const CONSTRAINT = /^(constraint|primary key|unique|foreign key|check|index)\b/i
const TYPES = {
  timestamp: 'datetime(6)',
  timestamptz: 'datetime(6)',
  numeric: 'decimal(30,10)',
  jsonb: 'json',
  uuid: 'char(36)',
}

/** A text, a quoted name, or a column's name that MySQL reserves. */
const SPELLINGS =
  /'[^']*'|"[^"]*"|(?<!(?:primary|foreign|duplicate|each) )\b(change|key|row|rank|release|condition|lines)\b/g
const respelled = (token, reserved) =>
  reserved ? `"${reserved}"` : token.replace(/^'(\d{4}-\d\d-\d\d)T([\d:.]+)Z'$/, "'$1 $2'")

/** Splits at each `mark` outside quotes, brackets and a trigger's body. */
function split(text: string, mark: string) {
  const parts = ['']
  let depth = 0
  for (const [token] of text.matchAll(/'[^']*'|"[^"]*"|for each row begin\b|; end(?=;|\s*$)|\w+|./gis)) {
    if (token === '(' || /^for each row/i.test(token)) depth++
    if (token === ')' || /^; end/i.test(token)) depth--
    if (token === mark && depth === 0) parts.push('')
    else parts[parts.length - 1] += token
  }
  return parts.map((part) => part.trim()).filter(Boolean)
}

/** An index has no condition, and in MariaDB no expression. An app indexes hidden generated columns instead. */
function uniqueIndex(name, table, parts) {
  const columns = parts.map((part, at) => (part.includes('(') ? `${name}_${at}` : part))
  const added = columns.flatMap((column, at) =>
    column === parts[at] ? [] : `add ${column} varchar(190) as (${parts[at]}) virtual invisible`,
  )
  return `alter table ${table} ${[...added, `add unique ${name} (${columns})`].join(', ')}`
}

/** Gives a function that translates one database's scripts. It remembers the primary keys that it has seen. */
export function translator() {
  const primaryKeys = new Map()

  /** MySQL ignores a REFERENCES on a column, and needs the target's columns named. */
  const foreignKey = (columns, [, table, targets, actions]) =>
    `foreign key ${columns} references ${table} ${targets ?? primaryKeys.get(table) ?? '(id)'}${actions}`

  function definition(text, script) {
    const reference = REFERENCE.exec(text)
    if (CONSTRAINT.test(text))
      return reference ? text.replace(/foreign key\s*(\([^)]*\)).*/is, (_, own) => foreignKey(own, reference)) : text
    const [, name, type, rest] = new RegExp(String.raw`^(${NAME})\s+(\w+)(.*)$`, 's').exec(text.replace(REFERENCE, ''))
    const inKey = new RegExp(
      String.raw`(?:(key|unique)\s*\([^;()]*?|index \S+ on \S+\s*\([^;]*?)(?<!\w)${name}(?!\w)`,
      'i',
    )
    const isShort = reference || /primary key|unique|default/i.test(rest) || inKey.test(script)
    const own =
      type === 'text' ? (isShort ? 'varchar(190)' : 'longtext') : (!/^\s*\(/.test(rest) && TYPES[type]) || type
    const check = /(?:constraint \w+ )?check \(.*\)/is.exec(rest)
    const counted = type === 'integer' && !reference ? 'primary key auto_increment' : 'primary key'
    const more = rest
      .replace(/primary key( autoincrement)?/, counted)
      .replace(/default current_timestamp\b(?!\()/i, own === 'datetime(6)' ? '$&(6)' : '$&')
      .replace('default current_date', 'default (current_date)')
      .replace(/default ('[^']*')/, own === 'json' ? 'default ($1)' : '$&')
      .replace(check?.[0] ?? '', '')
    return [
      `"${name.replaceAll('"', '')}" ${own}${more}`,
      ...(check ? [check[0]] : []),
      ...(reference ? [foreignKey(`("${name.replaceAll('"', '')}")`, reference)] : []),
    ]
  }

  function statement(text, script) {
    const [, head, table, body, tail] =
      new RegExp(String.raw`^(create table (?:if not exists )?(${NAME}))\s*\((.*)\)([^)]*)$`, 'is').exec(text) ?? []
    if (head) {
      const key = /primary key\s*(\([^)]*\))/i.exec(body)?.[1]
      const column = split(body, ',').find((part) => !CONSTRAINT.test(part) && /primary key/i.test(part))
      primaryKeys.set(table, key ?? (column && `(${new RegExp(NAME).exec(column)[0]})`))
      const parts = split(body, ',').flatMap((part) => definition(part, script))
      // A table may refer to one that is made after it.
      return `set foreign_key_checks = 0; ${head} (${parts.join(', ')})${tail}; set foreign_key_checks = 1`
    }
    const [, index, indexed, parts, condition] =
      new RegExp(String.raw`^create unique index (\w+) on (${NAME}) \((.*?)\)(?: where (.*))?$`, 'is').exec(text) ?? []
    if (index)
      return uniqueIndex(index, indexed, [...split(parts, ','), ...(condition ? [`if(${condition}, 1, null)`] : [])])
    const [, alter, added] = new RegExp(`^(alter table ${NAME}) add (?:column )?(.*)$`, 'is').exec(text) ?? []
    if (alter && split(added, ',').length === 1)
      return `${alter} add ${[definition(added, script)].flat().join(', add ')}`
    return text
      .replace(/ rename (?!to|column)(?=\S+ to )/, ' rename column ')
      .replace(/ as text\)/g, ' as char)')
      .replace(/ as integer\)/g, ' as signed)')
  }

  return (script: string) =>
    split(script, ';')
      .map((one) => statement(one, script).replace(SPELLINGS, respelled))
      .join('; ')
}
