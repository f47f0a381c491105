import { posix } from 'node:path'
import { unescape as unescapeUrl } from 'node:querystring'
import { crc32 } from 'node:zlib'
import { unzipSync } from 'fflate'
import { SaxesParser } from 'saxes'
import { messageOf } from '../../errors/error.js'
import { quoted } from '../../errors/wording.js'
import { inMiB, LIMITS } from '../limits.js'
import { decode } from './encoding.js'
import { FileProblem, unreadable } from './text-file.js'

/** The `calcId` that ExcelJS writes. It leaves out a result that it was not given, so those that it has are real. */
const EXCELJS = '171027'

type Attributes = Record<string, string | undefined>

/** Called with each element's name without its prefix: `open` with its attributes, `close` with its text. */
interface XmlVisitor {
  open?(name: string, attributes: Attributes, parent: string | undefined): void
  close?(name: string, text: string, parent: string | undefined): void
}

export interface Workbook {
  sheets: { name: string; part: string; isHidden: boolean }[]
  strings: string[]
  /** By cell style: a built-in format's number, or a format's code. */
  formats: (number | string)[]
  /** Days count from 1904, not from 1900. */
  is1904: boolean
  /** The program that wrote it asks for every formula to be calculated on opening, as those do that can't calculate. */
  isUncalculated: boolean
  /** One of the parts that were walked is not Unicode. */
  isEncodingAssumed(): boolean
  walk(part: string, visitor: XmlVisitor): void
}

/** Reads the parts of an xlsx file that say what its cells mean. */
export function openWorkbook(file: string, bytes: Buffer): Workbook {
  if (bytes.length === 0) throw unreadable(file, 'it is empty')
  const parts = new Map(Object.entries(unzip(file, bytes)).map(([name, part]) => [partName('/', name), part]))
  let isEncodingAssumed = false
  const walk: Workbook['walk'] = (name, visitor) => {
    const part = parts.get(name)
    if (!part) return
    if (!hasChecksumOf(bytes, part))
      throw unreadable(file, `it is damaged: ${name.slice(1)} does not match its checksum`)
    const { text, isAssumed } = decode(file, Buffer.from(part.buffer, part.byteOffset, part.length))
    isEncodingAssumed ||= isAssumed
    walkXml(file, text, visitor)
  }
  const main = targetsOf('/', walk).get('officeDocument') ?? '/xl/workbook.xml'
  const targets = targetsOf(main, walk)
  const book: Workbook = {
    sheets: [],
    strings: [],
    formats: [],
    is1904: false,
    isUncalculated: false,
    isEncodingAssumed: () => isEncodingAssumed,
    walk,
  }
  walk(main, {
    open(name, attributes) {
      const id = Object.entries(attributes).find(([key]) => key.endsWith(':id'))?.[1]
      if (name === 'sheet')
        book.sheets.push({
          name: attributes.name ?? '',
          part: targets.get(id) ?? '',
          isHidden: /hidden/i.test(attributes.state ?? ''),
        })
      if (name === 'workbookPr') book.is1904 ||= isTrue(attributes.date1904)
      if (name === 'calcPr') book.isUncalculated = isTrue(attributes.fullCalcOnLoad) && attributes.calcId !== EXCELJS
    },
  })
  if (book.sheets.length === 0) throw unreadable(file, 'it is no xlsx workbook')
  const lost = book.sheets.find(({ part }) => part !== '' && !parts.has(part))
  if (lost) throw unreadable(file, `it is damaged: the sheet ${quoted(lost.name)} is missing`)
  let text = ''
  walk(targets.get('sharedStrings') ?? '', {
    close(name, content, parent) {
      if (name === 't' && parent !== 'rPh') text += content
      if (name !== 'si') return
      book.strings.push(unescapeCell(text))
      text = ''
    },
  })
  const codes = new Map<string | undefined, string | undefined>()
  walk(targets.get('styles') ?? '', {
    open(name, { numFmtId, formatCode }, parent) {
      if (name === 'numFmt' && parent === 'numFmts') codes.set(numFmtId, formatCode)
      if (name === 'xf' && parent === 'cellXfs') book.formats.push(codes.get(numFmtId) ?? Number(numFmtId ?? 0))
    },
  })
  return book
}

function isTrue(attribute: string | undefined): boolean {
  return attribute === '1' || attribute === 'true'
}

/** Names in an archive and in links to it may differ in case, in their slashes and in how a space is written. */
function partName(folder: string, name: string): string {
  return posix.resolve(folder, unescapeUrl(name).replaceAll('\\', '/')).toLowerCase()
}

/** The parts that one links to, by the link's id and by its type. Only these links say which part is what. */
function targetsOf(part: string, walk: Workbook['walk']): Map<string | undefined, string> {
  const { dir, base } = posix.parse(part)
  const targets = new Map<string | undefined, string>()
  walk(posix.join(dir, '_rels', `${base}.rels`), {
    open(_, { Id, Type, Target }) {
      if (Target) for (const key of [Id, Type?.split('/').at(-1)]) targets.set(key, partName(dir, Target))
    },
  })
  return targets
}

/** What XML can't hold is written as `_x000D_`. */
export function unescapeCell(text: string): string {
  return text.replace(/_x([\da-f]{4})_/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)))
}

/** A part is unpacked into a buffer of the size that it declares, so lying about that gains nothing. */
function unzip(file: string, bytes: Buffer): Record<string, Uint8Array> {
  let unpacked = 0
  try {
    return unzipSync(bytes, {
      filter({ name, originalSize }) {
        const isWanted = /\.(xml|rels)$/i.test(name)
        unpacked += isWanted ? originalSize : 0
        if (unpacked > LIMITS.unpackedBytes)
          throw unreadable(file, `it unpacks to more than ${inMiB(LIMITS.unpackedBytes)}`)
        return isWanted
      },
    })
  } catch (error) {
    if (error instanceof FileProblem) throw error
    throw unreadable(file, 'it is no xlsx workbook', {
      hint: 'An older .xls file, or one with a password, must be saved again as plain .xlsx.',
    })
  }
}

/**
 * fflate neither checks a part's checksum nor tells it, so it is looked for in the whole archive. That of a damaged
 * part stands there by chance about once in 4,000 times for each MiB.
 */
function hasChecksumOf(archive: Buffer, part: Uint8Array): boolean {
  const checksum = Buffer.alloc(4)
  checksum.writeUInt32LE(crc32(part))
  return archive.lastIndexOf(checksum) >= 0
}

function walkXml(file: string, xml: string, { open, close }: XmlVisitor): void {
  const parser = new SaxesParser()
  const stack: string[] = []
  let text = ''
  parser.on('opentag', ({ name, attributes }) => {
    const local = name.slice(name.indexOf(':') + 1)
    open?.(local, attributes as Attributes, stack.at(-1))
    stack.push(local)
    text = ''
  })
  for (const event of ['text', 'cdata'] as const) {
    parser.on(event, (content) => {
      text += content
    })
  }
  parser.on('closetag', () => {
    const name = stack.pop() as string
    close?.(name, text, stack.at(-1))
  })
  try {
    parser.write(xml).close()
  } catch (error) {
    throw error instanceof FileProblem ? error : unreadable(file, `it is damaged: ${messageOf(error)}`)
  }
}
