/**
 * Append-only files of JSON lines. Each line ends with a checksum of the file up to there, so a changed,
 * lost or moved line is found. Only an incomplete last line, which a crash can leave, is dropped.
 */
import { closeSync, fdatasync, fstatSync, ftruncateSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import { crc32 } from "node:zlib";
import { CoveyError, messageOf } from "../common/errors.js";

/** Where a file's complete lines end. */
export interface Position {
  bytes: number;
  crc: number;
}

export const START: Position = { bytes: 0, crc: 0 };

const NEWLINE = 0x0a;
const seal = (crc: number) => `,"crc":"${crc.toString(16).padStart(8, "0")}"}`;
const SEAL_LENGTH = seal(0).length;

/** Calls `take` with each line's value. What `take` throws is reported as damage at that line. */
export function readLines(path: string, take: (value: unknown) => void): Position {
  const data = readFileSync(path);
  let { bytes, crc } = START;
  for (let line = 1, end = data.indexOf(NEWLINE); end !== -1; line++, end = data.indexOf(NEWLINE, bytes)) {
    const text = data.toString("utf8", bytes, end).trimEnd();
    bytes = end + 1;
    if (text === "") continue;
    try {
      const value: unknown = JSON.parse(text);
      take(value);
      crc = crc32(text.slice(0, -SEAL_LENGTH), crc);
      if (!text.endsWith(seal(crc))) throw new Error("its checksum is wrong, so it or the line before it was changed");
    } catch (error) {
      if (error instanceof CoveyError) throw error;
      throw new CoveyError(
        `${path} is damaged at line ${line}: ${messageOf(error).split("\n")[0]}.\n` +
          `Restore the file from a backup, or delete line ${line} and all after it to go on from before the damage.`,
      );
    }
  }
  return { bytes, crc };
}

export class LineWriter {
  private readonly fd: number;
  private crc: number;
  private broken: unknown;

  /** Opens the file for appending at `from`, dropping whatever follows. */
  constructor(path: string, from: Position) {
    this.fd = openSync(path, "a");
    this.crc = from.crc;
    ftruncateSync(this.fd, from.bytes);
  }

  /** Once a write fails, so does every later one: a line after half a line would be damage. */
  write(values: readonly object[]): void {
    if (this.broken) throw this.broken;
    const lines = values.map((value) => {
      const body = JSON.stringify(value).slice(0, -1);
      this.crc = crc32(body, this.crc);
      return `${body}${seal(this.crc)}\n`;
    });
    try {
      writeFileSync(this.fd, lines.join(""));
    } catch (error) {
      this.broken = error;
      throw error;
    }
  }

  sync(): Promise<void> {
    return promisify(fdatasync)(this.fd);
  }

  close(): Position {
    const { size } = fstatSync(this.fd);
    closeSync(this.fd);
    return { bytes: size, crc: this.crc };
  }
}
