import { API, ModuleKind, SymbolFlags } from 'typescript/sync'

/**
 * What the declaration files say of each export, down to its last field: `type Settings.tenantSource?.where?: string`.
 * `(2)` is a function's second argument, and `()` its result.
 * Internal types may be renamed, so they are spelt out where they are used. An exported one is given by its name.
 */
export function typeFacts(entryPoints, released) {
  const api = new API()
  try {
    const paths = Object.values(entryPoints)
    const { checker } = api
      .createProgram(paths, { module: ModuleKind.NodeNext, strict: true, types: ['node'] })
      .getProject()
    const exported = Object.entries(entryPoints).flatMap(([entry, path]) =>
      checker.getExportsOfModule(checker.getSymbolOfSourceFile(path)).map((alias) => {
        const symbol = alias.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias
        const type =
          symbol.flags & SymbolFlags.Type ? checker.getDeclaredTypeOfSymbol(symbol) : checker.getTypeOfSymbol(symbol)
        return { entry, name: alias.name, type }
      }),
    )
    const spell = speller(checker, new Map(exported.map(({ name, type }) => [type.id, name])), released)
    return exported.flatMap(({ entry, name, type }) => [`${entry} declares ${name}`, ...spell(`type ${name}`, type)])
  } finally {
    api.close()
  }
}

const isOwn = ({ declarations }) => declarations.every(({ path }) => !/node_modules|^bundled:/.test(path))

function speller(checker, names, released) {
  /** A type that is exported only now stays spelt out where it was. */
  const isNamed = (path, { id }) =>
    names.has(id) &&
    (released.includes(`${path}: ${names.get(id)}`) || !released.some((fact) => fact.startsWith(`${path}.`)))

  /** `outer` holds the types that this one is inside of. */
  return function spell(path, given, outer = []) {
    const isOptional = path.endsWith('?')
    const type = isOptional && names.has(given.getNonNullableType().id) ? given.getNonNullableType() : given
    const fact = (text) => (isOptional && text === 'undefined' ? [] : [`${path}: ${text}`])
    const inner = (step, part) => spell(`${path}${step}`, part, [...outer, type.id])
    const member = (step, one, mayLack) => inner(`${step}${mayLack ? '?' : ''}`, checker.getTypeOfSymbol(one))
    const parameter = (one, at) =>
      member(`(${at + 1})`, one, checker.isOptionalParameter(one.valueDeclaration.resolve()))

    if (outer.length > 0 && isNamed(path, type)) return fact(names.get(type.id))
    if (outer.includes(type.id)) return fact('recursive')
    if (type.isUnionType()) return type.getTypes().flatMap((choice) => inner('', choice))
    if (type.isBooleanLiteralType()) return fact('boolean')
    if (type.isIntrinsicType() || type.isLiteralType() || type.isTemplateLiteralType())
      return fact(checker.typeToString(type))
    if (!type.isObjectType() && !type.isIntersectionType()) return fact('generic')
    if (checker.isArrayType(type)) return inner('[]', checker.getTypeArguments(type)[0])
    const symbol = type.getSymbol()
    if (symbol?.name === 'Promise') return inner(' awaited', checker.getTypeArguments(type)[0])
    if (symbol && !symbol.name.startsWith('__') && !isOwn(symbol)) return fact(symbol.name)
    return [
      ...type
        .getProperties()
        .filter((one) => isOwn(one) && !/^(#|__[#@])/.test(one.name))
        .flatMap((one) => member(`.${one.name}`, one, one.flags & SymbolFlags.Optional)),
      ...type.getIndexInfos().flatMap(({ valueType }) => inner('.*', valueType)),
      ...type
        .getCallSignatures()
        .flatMap((call) => [...call.getParameters().flatMap(parameter), ...inner('()', call.getReturnType())]),
    ]
  }
}
