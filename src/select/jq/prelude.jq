# What jq has and jaq lacks, and what jaq does differently. These come after jaq's definitions and hide them.
# `_jaq_NAME` is jaq's NAME.

def debug: .;
def debug(message): .;
def stderr: .;
def have_decnum: true;
def have_literal_numbers: true;

# Arrays
def _last_or_null(values): [values] | .[-1];
def toarray: if type == "array" then . else [.] end;
def _jaq_reverse: reverse;
def reverse: if . == null then [] elif type == "string" then explode | _jaq_reverse | implode else _jaq_reverse end;
def _jaq_flatten($depth): flatten($depth);
def flatten($depth):
  if $depth < 0 then error("flatten depth must not be negative") else [.[]] | _jaq_flatten($depth) // [] end;
def flatten: [.[] | recurse(arrays[]) | select(type != "array")];
def transpose: [range(map(length) | max // 0) as $column | map(.[$column])];
def _jaq_nth($n; values): nth($n; values);
def nth($n; values): if $n < 0 then error("nth doesn't support negative indices") else _jaq_nth($n; values) end;
def in(container): . as $key | container | has($key);
def inside(container): . as $part | container | contains($part);
def index($part): indices($part)[0];
def rindex($part): indices($part)[-1];

# Objects and paths
def del(paths): delpaths([path(paths)]);
def pick(paths): . as $whole | reduce path(paths) as $path (null; setpath($path; $whole | getpath($path)));
def _places(paths): path(paths) as $path | getpath($path);
def leaf_paths: paths(scalars);
def walk(change):
  def visit: if type == "array" then map(visit) elif type == "object" then map_values(visit) end | change;
  visit;

# As in SQL
def IN(candidates): . as $value | any(candidates; . == $value);
def IN(values; candidates): any(values | IN(candidates); .);
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def JOIN($index; rows; key): rows | [., $index[key]];
def JOIN($index; rows; key; combine): JOIN($index; rows; key) | combine;
def JOIN($index; key): [JOIN($index; .[]; key)];

# Streams
def tostream:
  def events($path):
    if (type == "array" or type == "object") and length > 0 then
      keys_unsorted as $keys | ($keys[] as $key | .[$key] | events($path + [$key])), [$path + $keys[-1:]]
    else [$path, .] end;
  events([]);
def fromstream(events):
  foreach events as $event ({};
    if .done then {} end
    | if $event | length == 2 then setpath(["value"] + $event[0]; $event[1]) end
    | .done = ($event[0] | length) + ($event | length) == 2;
    select(.done) | .value);
def truncate_stream(events): . as $depth | null | events | select(.[0] | length > $depth) | .[0] |= .[$depth:];

# Strings
def toboolean:
  if . == true or . == "true" then true
  elif . == false or . == "false" then false
  else error("\(type) cannot be parsed as a boolean") end;
def ascii: [.] | implode;
def _jaq_ltrimstr($start): ltrimstr($start);
def _jaq_rtrimstr($ending): rtrimstr($ending);
def ltrimstr($start): if type == "string" and ($start | type) == "string" then _jaq_ltrimstr($start) end;
def rtrimstr($ending): if type == "string" and ($ending | type) == "string" then _jaq_rtrimstr($ending) end;
def trimstr($both): ltrimstr($both) | rtrimstr($both);
def _cell: [.] | join("");
def _replace($old; $new): . / $old | join($new);

# Formats
def _row($format): if type == "array" then .[] else error("\($format) needs an array, not \(type)") end;
def @json: tojson;
def @csv:
  [_row("@csv") | if type == "string" then "\"\(_replace("\""; "\"\""))\"" else _cell end] | join(",");
def @tsv:
  [_row("@tsv") | _cell
    | _replace("\\"; "\\\\") | _replace("\t"; "\\t") | _replace("\r"; "\\r") | _replace("\n"; "\\n")]
  | join("\t");

# Regular expressions
def _captured: reduce (.captures[] | select(.name)) as $group ({}; .[$group.name] = $group.string);
def test($pattern; $flags): _test($pattern; $flags);
def match($pattern; $flags): _match($pattern; $flags)[];
def capture($pattern; $flags): match($pattern; $flags) | _captured;
def test($pattern): ($pattern | toarray) as [$pattern, $flags] | test($pattern; $flags);
def match($pattern): ($pattern | toarray) as [$pattern, $flags] | match($pattern; $flags);
def capture($pattern): match($pattern) | _captured;
def scan($pattern; $flags):
  match($pattern; "g" + $flags) | if .captures == [] then .string else .captures | map(.string) end;
def scan($pattern): scan($pattern; null);
def split($pattern; $flags): _between($pattern; "g" + $flags);
def splits($pattern; $flags): split($pattern; $flags)[];
def splits($pattern): splits($pattern; null);
def sub($pattern; replacement; $flags):
  _between($pattern; $flags) as $texts
  | [match($pattern; $flags) | _captured | [replacement]] as $replacements
  | range($replacements | map(length) | max // 1) as $choice
  | reduce range($replacements | length) as $at ($texts[0]; . + $replacements[$at][$choice] + $texts[$at + 1]);
def sub($pattern; replacement): sub($pattern; replacement; null);
def gsub($pattern; replacement; $flags): sub($pattern; replacement; "g" + $flags);
def gsub($pattern; replacement): sub($pattern; replacement; "g");

# Dates
def todateiso8601: strftime("%Y-%m-%dT%H:%M:%SZ");
def todate: todateiso8601;
def gamma: lgamma;
