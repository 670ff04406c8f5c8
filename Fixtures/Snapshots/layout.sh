#!/bin/sh
# Makes, in the working folder, two snapshots, of which one has its sources listed, a run that was cut short, and a
# snapshot that was being removed.
set -eu
put() { mkdir -p "${1%/*}" && echo "$2" >"$1"; }

put 2020-01-01T023000Z/tree/a older
put 2020-01-02T023000Z/tree/a newer
ln -s 2020-01-02T023000Z latest
cat >.snapshot-sources <<END
p2pcp snapshot-sources 1
2020-01-01T023000Z 00010203040506070809aabbccddeeff ffeeddccbbaa09080706050403020100
END
put .p2pcp-unfinished/1/tree/gone unfinished
put .p2pcp-unfinished/2019-12-31T023000Z/tree/a retired
