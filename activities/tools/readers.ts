import { listDirectory, readFile } from "./read.js";
import { findFiles, searchFiles } from "./search.js";
import type { FileReader } from "./tool.js";

export const FILE_READERS = {
  read_file: readFile,
  find_files: findFiles,
  search_files: searchFiles,
  list_directory: listDirectory,
};

export function readerNamed(name: string): FileReader | undefined {
  return Object.hasOwn(FILE_READERS, name) ? FILE_READERS[name as keyof typeof FILE_READERS] : undefined;
}
