import { basename } from "node:path";

const ENV_FILE = /^\.env(rc)?([._~-]|$)|\.env$/i;
const ENV_TEMPLATE = /[._-](example|sample|template|tmpl|dist|defaults)(\.|$)|^(example|sample|template)\.env$/i;
const KEY_FILES = [
  /\.(pem|key|p8|p12|pfx|ppk|jks|keystore|tfstate)$/i,
  /^id_(rsa|dsa|ecdsa|ed25519)(?!.*\.pub$)/i,
  /^(\.npmrc|[._]netrc|\.pypirc|\.pgpass|\.htpasswd|\.git-credentials|\.dev\.vars)$/i,
  /^\.?credentials(\.(json|ya?ml|toml|ini|xml|csv|txt))?$/i,
  /^\.?secrets\.(json|ya?ml|toml)$/i,
];
const KEY_FOLDERS = /(^|\/)(\.(ssh|aws|gnupg|kube)\/|\.docker\/config\.json$)/i;

/** Whether a file, by its relative path, is of a kind that holds keys or passwords. */
export function isSecretFile(path: string): boolean {
  const name = basename(path);
  if (ENV_FILE.test(name) && !ENV_TEMPLATE.test(name)) return true;
  return KEY_FILES.some((pattern) => pattern.test(name)) || KEY_FOLDERS.test(path);
}

/** The folder of `_context/` for copies of secret files whose names there would not show it. */
export const SECRET_COPIES = "_secret";

/** Whether a file, by its name in `_context/`, is the copy of a secret one. */
export function isSecretCopy(name: string): boolean {
  return name.startsWith(`${SECRET_COPIES}/`) || isSecretFile(name);
}
