#!/usr/bin/env bash
# Fetches a public dataset and checks it. A file that is already there is kept, and one that fails its check is not.
set -euo pipefail

if [[ ${1:-} != mnist || $# -gt 2 ]]; then
  echo "usage: $0 mnist [FOLDER]    (default: data/mnist; REEL_MIRROR names another address for the files)" >&2
  exit 2
fi
folder=${2:-data/mnist}
mirror=${REEL_MIRROR:-https://ossci-datasets.s3.amazonaws.com/mnist}

die() { echo "$*" >&2; exit 1; }
sha256() { if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1; }

command -v curl >/dev/null || die "This needs curl."
mkdir -p -- "$folder"
part=$folder/.download.$$
trap 'rm -f -- "$part"' EXIT

while read -r name sum; do
  file=$folder/$name
  if [[ -e $file ]]; then
    [[ $(sha256 "$file") == "$sum" ]] || die "$file is there already and is not MNIST's. Move it away, or name another folder."
    continue
  fi
  echo "Fetching $name" >&2
  curl --fail --location --silent --show-error --retry 2 --output "$part" "${mirror%/}/$name" ||
    die "Could not fetch ${mirror%/}/$name."
  [[ $(sha256 "$part") == "$sum" ]] || die "${mirror%/}/$name does not have MNIST's SHA-256, so it was not kept."
  mv -- "$part" "$file"
done <<'FILES'
t10k-images-idx3-ubyte.gz 8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6
t10k-labels-idx1-ubyte.gz f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6
train-images-idx3-ubyte.gz 440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609
train-labels-idx1-ubyte.gz 3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c
FILES
echo "MNIST is in $folder. Train on it with: reel train $folder" >&2
