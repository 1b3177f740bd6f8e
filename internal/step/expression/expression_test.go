package expression_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kakehi/kakehi/internal/format/jsonl"
	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/record/recordtest"
	"github.com/kakehi/kakehi/internal/step/expression"
	"github.com/kakehi/kakehi/internal/value"
)

var (
	schema = record.Schema{
		{Name: "n", Type: record.Int64, Mode: record.Required},
		{Name: "zero", Type: record.Int64},
		{Name: "big", Type: record.Int64},
		{Name: "none", Type: record.Int64},
		{Name: "maybe", Type: record.Bool},
		{Name: "blank", Type: record.String},
		{Name: "f", Type: record.Float64},
		{Name: "price", Type: record.Numeric, Precision: 9, Scale: 2},
		{Name: "wide", Type: record.BigNumeric},
		{Name: "s", Type: record.String},
		{Name: "data", Type: record.Bytes},
		{Name: "junk", Type: record.Bytes},
		{Name: "timestamp", Type: record.Timestamp},
		{Name: "date", Type: record.Date},
		{Name: "count", Type: record.Int64},
		{Name: "デビュー日", Type: record.String},
		{Name: "a b", Type: record.Int64},
		{Name: "tags", Type: record.String, Mode: record.Repeated},
		{Name: "doc", Type: record.JSON},
		{Name: "place", Type: record.Record, Fields: record.Schema{{Name: "city", Type: record.String, Mode: record.Required}}},
		{Name: "nowhere", Type: record.Record, Fields: record.Schema{{Name: "codes", Type: record.Int64, Mode: record.Repeated}}},
		{Name: "items", Type: record.Record, Mode: record.Repeated, Fields: record.Schema{{Name: "cost", Type: record.Numeric}, {Name: "qty", Type: record.Int64}}},
		record.AttributesField,
	}
	params = map[string]string{"limit": "5", "mode": "all", "zone": "Asia/Tokyo"}
)

const sample = `{"n": 7, "zero": 0, "big": 9223372036854775807, "f": 2.5, "price": "19.99", "wide": "0.1", "s": "héllo 世界",
	"data": "aGk=", "junk": "/w==", "timestamp": "2020-08-23T21:15:13.90025Z", "date": "2020-01-31", "count": 3,
	"デビュー日": "平成30年8月1日", "a b": 4, "tags": ["b", "a", "b"], "place": {"city": "Kyoto"},
	"doc": {"id": 12345678901234567890, "n": 1e3, "na\u006de": "a\"b", "list": [1, {"x": true}, null], "nil": null},
	"items": [{"cost": "0.1", "qty": 3}, {"cost": "0.2", "qty": 1}, {"qty": 2}],
	"attributes": [{"key": "k", "values": ["dg=="]}]}`

func sampleBatch(t *testing.T) *record.Batch {
	t.Helper()
	row := record.Field{Name: "row", Type: record.Record, Fields: schema}
	parser, err := jsonl.NewCellParser(&row, value.Options{})
	col := record.NewColumn(&row)
	if err == nil {
		err = parser.Append(&col, []byte(sample))
	}
	if err != nil {
		t.Fatal(err)
	}
	return &record.Batch{
		Schema: schema, Columns: col.Fields, Origins: []record.Origin{{Offset: 40, Line: 2}},
		Source: &record.Source{File: "in.csv", ID: "abc", Modified: time.Unix(86400, 0), LinesBefore: 10},
	}
}

// evaluate gives the type and the JSON of the first row's value, or else "refused" or "bad" and the reason.
func evaluate(batch *record.Batch, column, source string) string {
	e, err := expression.Column(column, source, expression.Scope{Columns: batch.Schema, Params: params})
	if err != nil {
		return "refused " + err.Error()
	}
	out := record.NewColumn(&e.Field)
	e.NewEvaluator().Fill(&out, batch, make([]bool, batch.Len()), func(_ int, reason string) { err = errors.New(reason) })
	if err != nil {
		return "bad " + err.Error()
	}
	kind := e.Field.Type.String()
	if e.Field.Mode == record.Repeated {
		kind = "[]" + kind
	}
	return kind + " " + string(jsonl.ShapeOf(e.Field.Children()).AppendValue(nil, &out, 0))
}

// check runs lines of "expression => result". A reason need only hold the words that are given.
func check(t *testing.T, batch *record.Batch, column, cases string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(cases)) {
		source, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		got := evaluate(batch, column, source)
		outcome, words, _ := strings.Cut(want, " ")
		if got != want && (outcome != "bad" && outcome != "refused" || !strings.HasPrefix(got, outcome) || !strings.Contains(got, words)) {
			t.Errorf("%s\n got %s\nwant %s", source, got, want)
		}
	}
}

func TestNames(t *testing.T) {
	check(t, sampleBatch(t), "out", `
		date(デビュー日) => DATE "2018-08-01"
		$env["a b"] + count + count(tags, # == "b") => INT64 9
		date(timestamp) > date => BOOL true
		let n = n + 1; let n = n * 2; n + $env.n => INT64 23
		N => INT64 7
		True => BOOL true
		place.city + place?.city => STRING "KyotoKyoto"
		nowhere.codes[0] => INT64 null
		n > int(params.limit) => BOOL true
		params.mode == "all" || n < int(params.mode) => BOOL true
		params.mode == "all" ? 0 : int(params.mode) => INT64 0
		int(params.mode) => refused "all"
		params.limt => refused did you mean "limit"?
		prise => refused did you mean "price"?
		place.cty => refused did you mean "city"?
		uper(s) => refused did you mean "upper"?
		safe_int(s) => refused inside safe()
		upper(s, 1) => refused upper takes 1 argument, not 2
		upper(n) => refused argument 1 of upper must be STRING, not INT64
		now() => refused a second run
		timestamp.Year() => refused no methods
		n + => refused at character
		n; n => refused only the last
		n ?: 1 => refused use ??
		2020-10-31 => refused write date("2020-10-31")
		007 => refused leading zero
		"\xff" + s => STRING "ÿhéllo 世界"
		nil => refused string(nil)
		string(nil) => STRING null`)
	check(t, sampleBatch(t), "price", `nil => NUMERIC null`)
	check(t, sampleBatch(t), "tags", `[] => []STRING []`)
}

func TestOtherLanguagesGetTheirRemedy(t *testing.T) {
	check(t, sampleBatch(t), "out", `
		s = "a" => refused compare with ==
		s <> "a" => refused write !=
		s IS NOT NULL => refused x != nil
		s == "a" OR s == "b" => refused lower case
		s in ("a", "b") => refused in brackets
		s LIKE 'a%' => refused startsWith
		len(s) between 1 and 2 => refused least <= x
		CAST(s AS INT64) => refused a cast is a function
		IF(s == "a", 1, 2) => refused a > b ? a : b
		if(s == "a", 1, 2) => refused a choice
		CASE WHEN s == "a" THEN 1 END => refused a choice
		s matches "\d" => refused backquotes
		IFNULL(s, "") => refused x ?? y
		len(json("[1]")) => refused jsonList
		substr(s, 1) => refused slice
		"x IS NULL" y => refused quotes of its own`)
}

func TestMeta(t *testing.T) {
	batch := sampleBatch(t)
	check(t, batch, "out", `
		[meta.id, meta.file, string(meta.line), string(meta.modified)] => []STRING ["abc-40","in.csv","12","1970-01-02T00:00:00Z"]
		meta.offset ?? len(meta.key) ?? len(meta.attributes.k) => INT64 null
		meta.fil => refused did you mean "file"?`)

	batch.Origins[0].Message = &record.Message{
		ID: "m1", Partition: record.None, Offset: record.None, Key: []byte{}, PublishTime: time.Unix(1, 0),
		Attributes: []record.Attribute{{Key: "k", Values: [][]byte{[]byte("v")}}},
	}
	check(t, batch, "out", `
		meta.id + string(meta.key) + string(meta.attributes["k"][0]) => STRING "m1v"
		meta.publish_timestamp => TIMESTAMP "1970-01-01T00:00:01Z"
		meta.line ?? meta.partition ?? meta.offset ?? len(meta.data) ?? unixSeconds(meta.event_timestamp) => INT64 null`)

	batch.Schema = slices.Clone(schema)
	batch.Schema[schema.Index("doc")].Name = "meta"
	check(t, batch, "out", `
		meta.n => JSON 1e3
		meta.id => refused write $env.meta.id
		$env.meta.id => JSON 12345678901234567890`)
}

func TestArithmetic(t *testing.T) {
	check(t, sampleBatch(t), "out", `
		n * 2 - 1 + -n % 4 => INT64 10
		n / 2 => FLOAT64 3.5
		div(-n, 2) => INT64 -3
		div(f, 1) + f % 1 => FLOAT64 2.5
		2 ** n => FLOAT64 128
		big + 1 => bad 9223372036854775807 + 1 overflows INT64
		-(-big - 1) => bad overflows INT64
		abs(-big - 1) => bad overflows INT64
		div(-big - 1, -1) => bad overflows INT64
		n / zero => bad division by zero
		n % zero => bad division by zero
		price / zero => bad division by zero
		1 / 0 => refused division by zero
		f * 1e308 => bad overflows FLOAT64
		sqrt(-f) => bad not a finite number
		safe(n / zero) ?? -1 => FLOAT64 -1
		zero == 0 ? 0 : n / zero => FLOAT64 0
		[f * 0, -0.0, 0.0] => []FLOAT64 [0,-0,0]
		price * n => NUMERIC "139.93"
		-n * price => NUMERIC "-139.93"
		price * 1.1 => NUMERIC "21.989"
		-1.1 * price => NUMERIC "-21.989"
		price * .5 + 1_000.5 + 1e2 => NUMERIC "1110.495"
		price * (1 + 0.1) => NUMERIC "21.989"
		n * 0.1 * price => NUMERIC "13.993"
		price * (n > 1 ? 0.9 : 1) => NUMERIC "17.991"
		let rate = n > 1 ? 1.1 : 1.08; price * rate + rate => NUMERIC "23.089"
		price * 0.0000000001 => BIGNUMERIC "0.000000001999"
		price + 1e30 => BIGNUMERIC "1000000000000000000000000000019.99"
		wide + 0.12345678901234567890123456789 => BIGNUMERIC "0.22345678901234567890123456789"
		price / 3 => NUMERIC "6.663333333"
		-price / 6 => NUMERIC "-3.331666667"
		price % 3 + div(price, 3) => NUMERIC "7.99"
		price ** 2 => NUMERIC "399.6001"
		wide ** -2 => BIGNUMERIC "100"
		price ** 9999 => bad overflows NUMERIC
		price * big * big => bad overflows NUMERIC
		price * f => FLOAT64 49.974999999999994
		price == 19.99 && price in [1, 19.99] && price < 19.990000000000000001 => BOOL true
		round(price, 1) => NUMERIC "20"
		[floor(-price), ceil(-price), trunc(-price, 1), round(price, -1)] => []NUMERIC ["-20","-19","-19.9","20"]
		[round(f), round(-f), round(1.005, 2), trunc(0.29, 2), round(f, 999), round(f, -big)] => []FLOAT64 [3,-3,1.01,0.29,2.5,0]
		round(big, -1) => bad overflows INT64
		s + n => refused must be of one type, not STRING and INT64
		date + 1 => refused use dateAdd`)
}

func TestNull(t *testing.T) {
	check(t, sampleBatch(t), "out", `
		-none + 1 => INT64 null
		none / zero => FLOAT64 null
		none > 1 => BOOL null
		none != 1 => BOOL null
		!maybe => BOOL null
		[none == nil, nil != none, n == nil] => []BOOL [true,false,false]
		[maybe && false, false && maybe, maybe || true, n > 0 || n / zero > 1] => []BOOL [false,false,true,true]
		(maybe && true) ?? (true && maybe) ?? (maybe || false) ?? (n < 0 || maybe) => BOOL null
		[none > 1 ? 1 : 2, none != 1 ? 1 : 2, (nil && n < 0) ? 1 : 2, (n > 0 && (n < 0 || n > 1)) ? 1 : 2] => []INT64 [2,2,2,1]
		maybe ? 1 : 2 => INT64 2
		if maybe { 1 } else { nil } => INT64 null
		upper(blank) + "x" => STRING null
		blank matches "a" => BOOL null
		coalesce(none, nullIf(n, 7), 0.5) => FLOAT64 0.5
		none in [1] => BOOL null
		n not in [1, nil] => BOOL null
		n in [nil, 7] && 1 < n < 8 && n in 1..9 => BOOL true
		max(n, none) => INT64 null
		len(split(blank, ",")) ?? count(split(blank, ","), true) => INT64 null
		regexExtractAll(s, "z") ?? ["x"] => []STRING []
		n ? 1 : 2 => refused must be true or false`)
}

func TestCasts(t *testing.T) {
	check(t, sampleBatch(t), "out", `
		[string(n), string(f), string(price), string(date), string(data), string(n > 1)] => []STRING ["7","2.5","19.99","2020-01-31","hi","true"]
		string(junk) => bad is not UTF-8
		safe(string(junk)) => STRING null
		int("¥１,234") + int(true) + int(floor(f)) => INT64 1237
		int(f) => bad 2.5 has more decimals than INT64 holds
		int(price) => bad round it first
		int(float(big)) => bad overflows INT64
		int(2.0 ** 60) => INT64 1152921504606846976
		int(s) => bad "héllo 世界"
		safe(int(s)) => INT64 null
		numeric(f) => NUMERIC "2.5"
		numeric(f / 3) => bad more decimals than NUMERIC
		numeric(float("NaN")) => refused cannot be NUMERIC
		numeric(wide) + bignumeric(n) => BIGNUMERIC "7.1"
		float(price) + float(wide) => FLOAT64 20.09
		bool(n) && bool("TRUE") && data == "hi" && bytes("hi") == data => BOOL true
		interval("1-2 3 4:5:6") => INTERVAL "1-2 3 4:5:6"
		geography("POINT(1 2)") => GEOGRAPHY "POINT(1 2)"
		range(date, nil).start => DATE "2020-01-31"
		range(date, "2019-01-01") => bad does not start before it ends
		int(date) => refused DATE cannot be cast to INT64
		string(tags) => refused use toJSON`)
}

func TestTimes(t *testing.T) {
	check(t, sampleBatch(t), "out", `
		[date(timestamp), date(timestamp, params.zone), date(2020, 2, 29)] => []DATE ["2020-08-23","2020-08-24","2020-02-29"]
		datetime(timestamp, "-04:30") => DATETIME "2020-08-23T16:45:13.90025"
		datetime(date, time(1, 2, 3)) => DATETIME "2020-01-31T01:02:03"
		time(timestamp("1969-12-31 23:00:00Z")) => TIME "23:00:00"
		date(2021, 2, n + 22) => bad there is no date(2021, 2, 29)
		timestamp(date, "Asia/Tokyo") => TIMESTAMP "2020-01-30T15:00:00Z"
		timestamp(date) => refused has no zone
		timestamp("2020-01-01 00:00:00") => refused timestamp(text, timezone)
		timestamp(datetime("2020-11-01 01:30:00"), "America/New_York") => refused showed twice
		date(timestamp, "Asia/Tokio") => refused unknown time zone
		safe(date(timestamp, "Local")) => refused unknown time zone
		date(timestamp, s) => bad unknown time zone
		date("1/2/2023") => refused parseDate(text, format)
		parseDate("1/2/2023", "%d/%m/%Y") => DATE "2023-02-01"
		parseTimestamp("2023年1月2日 9時", "%Y年%m月%d日 %H時", "JST") => TIMESTAMP "2023-01-02T00:00:00Z"
		parseDate(s, "%Q") => refused format
		formatTime(timestamp, "%Y年%-m月%d日 %T.%f%:z", "Asia/Tokyo") => STRING "2020年8月24日 06:15:13.900250+09:00"
		formatTime(date, "yyyy-MM-dd") => refused no directive
		formatTime(timestamp, "2006-01-02") => refused no directive
		formatTime(date, "%EY") => refused "%E"
		formatTime(date, "%z") => refused a DATE cannot
		date > "2020/1/30" && timestamp < "2021-01-01T00:00:00Z" && date < datetime(timestamp) => BOOL true
		[dateTrunc(date, "month"), dateTrunc(date, "week"), dateTrunc(date, "ISOWEEK")] => []DATE ["2020-01-01","2020-01-26","2020-01-27"]
		dateTrunc(timestamp, "quarter", "Asia/Tokyo") => TIMESTAMP "2020-06-30T15:00:00Z"
		dateTrunc(timestamp, "hour", "Asia/Kolkata") => TIMESTAMP "2020-08-23T20:30:00Z"
		dateTrunc(timestamp("2018-11-04T15:00:00Z"), "day", "America/Sao_Paulo") => TIMESTAMP "2018-11-04T03:00:00Z"
		dateTrunc(timestamp("2020-11-01T20:00:00Z"), "day", "America/Havana") => TIMESTAMP "2020-11-01T04:00:00Z"
		dateTrunc(timestamp("2400-12-31T20:00:00Z"), "day", "America/New_York") => TIMESTAMP "2400-12-31T05:00:00Z"
		dateTrunc(date, "hour") => refused cannot be "hour"
		[dateAdd(date, 1, "month"), dateAdd(date, -2, "month"), dateAdd(date, 1, "week")] => []DATE ["2020-02-29","2019-11-30","2020-02-07"]
		dateAdd(time("23:30:00"), 1, "hour") => TIME "00:30:00"
		dateAdd(timestamp, big, "second") => bad outside the years
		dateAdd(date, 8000, "year") => bad outside the years
		dateAdd(timestamp, 1, "month") => refused depend on the zone
		[dateDiff(date, "2019-12-31", "year"), dateDiff(date, "2020-02-02", "week"), dateDiff(timestamp, "2020-08-22T22:00:00Z", "day")] => []INT64 [1,-1,0]
		[extract(timestamp, "hour", "UTC+9"), extract(date, "dayofweek"), extract(date, "week"), extract(date, "isoweek")] => []INT64 [6,6,4,5]
		[unixMillis(timestamp), unixSeconds(timestampMicros(-1))] => []INT64 [1598217313900,-1]
		timestampSeconds(unixMillis(timestamp)) => bad seconds, milliseconds or microseconds`)
}

func TestText(t *testing.T) {
	check(t, sampleBatch(t), "out", `
		[len(s), len(bytes(s)), indexOf(s, "世"), lastIndexOf(s, "z")] => []INT64 [8,13,6,-1]
		[s[1:2], s[-2:], s[5:1], s[:99]] => []STRING ["é","世界","","héllo 世界"]
		nfkc("ｶﾞＡ１㈱") => STRING "ガA1(株)"
		upper(trim("　a ")) + trim("xax", "x") + trimPrefix(s, "héllo") => STRING "Aa 世界"
		s contains "世" && s startsWith "h" && s not endsWith "h" && data startsWith "h" => BOOL true
		s | split(" ") | join("-") | replace("l", "L", 1) => STRING "héLlo-世界"
		padLeft(string(n), 3, "0") + padRight("abc", 2) + repeat("x", 2) => STRING "007abcxx"
		string(fromBase64(toBase64(s))) + toHex(fromHex("00FF")) => STRING "héllo 世界00ff"
		s matches "^h.llo" && !regexMatch(s, "^x") => BOOL true
		[regexExtract(s, "l+"), regexExtract(s, " (.)"), regexExtract(s, "z") ?? "-"] => []STRING ["ll","世","-"]
		regexExtractAll("a1b22", "\\d+") => []STRING ["1","22"]
		regexReplace(s, "(l+)o", "${1}年$$") => STRING "héll年$ 世界"
		regexReplace(s, "(l+)o", "$1年") => refused write ${1}
		regexReplace(s, "(l+)o", "\\1") => refused write ${1}
		regexExtract(s, "(a)(b)") => refused several groups
		s matches "(" => refused missing closing )
		s matches s + "(" => bad missing closing )
		toHex(md5("abc")) => STRING "900150983cd24fb0d6963f7d28e17f72"
		toHex(sha1("abc")) => STRING "a9993e364706816aba3e25717850c26c9cd0d89d"
		toHex(sha256("abc")) => STRING "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
		toHex(sha512("abc"))[:16] => STRING "ddaf35a193617aba"
		fingerprint("ab", "c") != fingerprint("a", "bc") && random(n) == random(7) && random(n) != random(8) => BOOL true
		random() => refused needs a seed
		uniq(sort(map(1..200, randomInt(-1, 2, n, #)))) => []INT64 [-1,0,1,2]
		all(1..200, random(#) >= 0 && random(#) < 1) && abs(mean(map(1..2000, random(#))) - 0.5) < 0.02 => BOOL true`)
}

// Users store these values. They were worked out with Python's xxhash.
func TestSeededValuesNeverChange(t *testing.T) {
	check(t, sampleBatch(t), "out", `
		fingerprint(n, "x") => INT64 3681948262108738838
		uuid(n, "x") => STRING "45e87433-6390-484e-b318-e86fc45bb516"
		random(n, "x") => FLOAT64 0.27307821516620956`)
}

func TestJSON(t *testing.T) {
	check(t, sampleBatch(t), "out", `
		numeric(doc.id) + int(doc.n) => NUMERIC "12345678901234568890"
		int(doc.id) => bad 12345678901234567890
		string(doc.name) => STRING "a\"b"
		doc.list[-2] => JSON {"x":true}
		bool(doc["list"][1].x) && doc.nil == nil && doc.missing.x == nil && doc.list[-9] == nil && "nil" in doc => BOOL true
		jsonExtract(doc, "$.list[1]['x']") => JSON true
		jsonValue('{"a b": [" x"]}', '$."a b"[0]') => STRING " x"
		jsonValue(doc, "list") => refused is not a path
		jsonValue(s, "$") => bad JSON
		map(jsonList(doc.list), string(#) ?? "-") => []STRING ["1","{\"x\":true}","-"]
		toJSON({b: price, a: [date, nil], c: nil, d: doc.list[0]}) => STRING "{\"b\":\"19.99\",\"a\":[\"2020-01-31\",null],\"c\":null,\"d\":1}"
		json(place) => JSON {"city":"Kyoto"}
		doc.n > 1 => refused convert one with a cast`)
}

func TestListsAndRecords(t *testing.T) {
	check(t, sampleBatch(t), "out", `
		{z: n, a: {tags: tags[1:]}} => RECORD {"z":7,"a":{"tags":["a","b"]}}
		[{x: n}, {x: price}, {x: nil}] => []RECORD [{"x":"7"},{"x":"19.99"},{"x":null}]
		{a: 1, a: 2} => refused given twice
		[tags] => refused cannot hold lists
		[n, s] => refused must be of one type
		[n, none] => bad element 1 of a list is NULL
		[tags[-1], tags[9] ?? "-", first(tags), last(reverse(tags))] => []STRING ["b","-","b","b"]
		concat(uniq(tags), sort(tags, "desc"), take(tags, 1), []) => []STRING ["b","a","b","b","a","b"]
		sum(items, .cost * .qty) => NUMERIC "0.5"
		sum(items, .qty * 0.1 * .cost) => NUMERIC "0.05"
		[sum(items, .qty), sum(items, #.QTY), len(map(items, .cost))] => []INT64 [6,6,3]
		sum([big, n]) => bad overflows INT64
		[mean(map(items, .cost)), min(map(items, .cost)), max(price, 20.5)] => []NUMERIC ["0.15","0.1","20.5"]
		map(sortBy(items, .cost, "desc"), .qty) => []INT64 [1,3,2]
		map(filter(items, .cost < 1), .qty + #index) => []INT64 [3,2]
		map(items, let item = #; count(items, .qty > item.qty)) => []INT64 [0,2,1]
		[all(items, .cost > 0), any(items, .cost > 0), none(tags, # == "z"), one(tags, # == "a"), "a" in tags] => []BOOL [false,true,true,true,true]
		[find(items, .qty < 3).qty, findLast(items, .qty < 3).qty, findLastIndex(tags, # == "b"), findIndex(tags, # == "z") ?? -1] => []INT64 [1,2,2,-1]
		tags == ["a"] => refused cannot be compared`)
}

func TestAttributes(t *testing.T) {
	check(t, sampleBatch(t), "out", `
		string(attributes.k[0]) + keys(attributes)[0] => STRING "vk"
		"k" in attributes && "z" not in attributes && attributes["z"] == nil => BOOL true
		{"k": "v"} => RECORD {"k":"v"}
		[{key: blank, values: [data]}] => bad the key of a map's entry is NULL`)
	check(t, sampleBatch(t), "attributes", `
		{"key1": [n % 2 == 0 ? "even" : "odd"]} => []RECORD [{"key":"key1","values":["b2Rk"]}]
		{"b": "v", "gone": blank, "a": data} => []RECORD [{"key":"b","values":["dg=="]},{"key":"a","values":["aGk="]}]
		n > 1 ? {a: "v"} : {b: "v"} => []RECORD [{"key":"a","values":["dg=="]}]
		{(tags[0]): "x", (tags[2]): "v"} => []RECORD [{"key":"b","values":["dg=="]}]
		merge(attributes, {z: "v", k: data}) => []RECORD [{"key":"k","values":["aGk="]},{"key":"z","values":["dg=="]}]
		{} => []RECORD []`)
}

func TestRunaway(t *testing.T) {
	check(t, sampleBatch(t), "out", `
		len(1..big) => bad more than 64 MiB
		len(-big..big) => bad more than 64 MiB
		safe(repeat(s, big)) => bad more than 64 MiB
		padLeft(s, big) => bad more than 64 MiB
		let x = repeat(s, 9999); replace(x, "", x) => bad more than 64 MiB
		let x = repeat(s, 9999); regexReplace(x, "", x) => bad more than 64 MiB
		let x = repeat(s, 9999); map(1..9999, x) => bad more than 64 MiB
		let r = 1..9999; any(r, any(r, any(r, n < 0))) => bad more than 64 MiB
		let x = s; `+strings.Repeat("let x = x + x; ", 60)+`x => bad more than 64 MiB
		let x = n * 0.1; `+strings.Repeat("let x = x + x; ", 60)+`x * price => refused too large
		let x = n; `+strings.Repeat("let x = {a: x, b: x}; ", 60)+`x => refused more than 10000 fields`)
}

func TestEveryTypePassesThrough(t *testing.T) {
	all := recordtest.AllTypes()
	batch := recordtest.Batch(rand.New(rand.NewPCG(1, 2)), all, 50)
	for i, field := range all {
		e, err := expression.Column(field.Name, "[{v: "+field.Name+"}][0].v", expression.Scope{Columns: all})
		if err != nil {
			t.Fatal(field.Name, err)
		}
		out := record.NewColumn(&e.Field)
		e.NewEvaluator().Fill(&out, batch, make([]bool, batch.Len()), func(_ int, reason string) { t.Error(field.Name, reason) })
		got := recordtest.Rows(&record.Batch{Schema: record.Schema{e.Field}, Columns: []record.Column{out}, Origins: batch.Origins})
		if want := recordtest.Rows(&record.Batch{Schema: all[i : i+1], Columns: batch.Columns[i : i+1], Origins: batch.Origins}); !slices.Equal(got, want) {
			t.Errorf("got %v\nwant %v", got, want)
		}
	}
}
