#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "reel/ops/ops.hpp"
#include "tests/datasets/files.hpp"

namespace reel::test {
namespace {

using namespace std::string_literals;

class Table : public Files {
 protected:
  data::Dataset read(std::string_view text, const data::LoadOptions& options = {}) const {
    return data::read(put("table.csv", text), options).train;
  }
  /// Twenty rows with a row number, two measurements, a colour and a label.
  std::string flowers(std::string text = "id,length,width,colour,species\n") const {
    for (int i = 0; i < 20; ++i) {
      text += fmt::format("{},{}.5,{},{},{}\n", i, i, i % 3, i % 4 == 0 ? "red" : "blue", i < 10 ? "iris" : "rose");
    }
    return put("flowers.csv", text);
  }
};

std::string as_utf16(std::string_view ascii) {
  std::string bytes = "\xFF\xFE";
  for (const char c : ascii) bytes += {c, '\0'};
  return bytes;
}

TEST_F(Table, ReadsEveryDialectAlike) {
  const std::string rows = "1.5,2000,cat\n-3,0.25,dog\n4,5,cat\n";
  const std::string clean = "a,b,class\n" + rows;
  for (const std::string& text : {
           clean,
           rows,
           gzipped(clean),
           gzipped("a,b,class\n") + gzipped(rows),
           as_utf16("a\tb\tclass\r\n1.5\t2000\tcat\r\n-3\t0.25\tdog\r\n4\t5\tcat"),
           "\xEF\xBB\xBF" + rows,
           "My pets\n\n" + clean + ",,\n  \n",
           "Exported,2024\nBy,me, at home,today\n" + clean,
           "# made by a script\n# a,b,class\n" + rows,
           "a,b,class\r1.5,2000,cat\r-3,0.25,dog\r\n4,5,cat\n"s,
           "sep=;\nA;B;CLASS\n1,5;2.000;cat\n-3;0,25;dog\n4;5;cat\n"s,
           "1,5;2000;cat\n-3;0,25;dog\n4;5;cat\n"s,
           "a,b,class\n\"1,5\",2000,cat\n-3,\"0,25\",dog\n4,5,cat\n"s,
           "a,b,class\n1.5,\"2,000\",cat\n-3,.25,dog\n+4,5e0,cat\n"s,
           "a, b, class,\n 1.5 , \"2000\", cat ,\n-3,0.25,dog\n4,5\xC2\xA0,\"cat\",\n"s,
           "a|b|class\n1.5|2000|cat\n-3|0.25|dog\n4|5|cat\n"s,
           "  1.5  2000 cat\n -3    0.25 dog \n  4    5    cat\n"s,
           "\"a\" \"b\" \"class\"\n\"1\" 1.5 2000 \"cat\"\n\"2\" -3 0.25 \"dog\"\n\"3\" 4 5 \"cat\"\n"s,
           ",0,1,2\n0,1.5,2000,cat\n1,-3,0.25,dog\n2,4,5,cat\n"s,
           "Unnamed: 0,PetId,Label,a,b\n0,17,cat,1.5,2000\n1,12,dog,-3,0.25\n2,99,cat,4,5\n"s,
       }) {
    SCOPED_TRACE(text);
    const data::Dataset dataset = read(text);
    EXPECT_TRUE(same_bits(dataset.inputs(), tensor({{1.5, 2000}, {-3, 0.25}, {4, 5}})));
    EXPECT_EQ(labels_of(dataset), (Strings{"cat", "dog", "cat"}));
  }
}

TEST_F(Table, NamesWhatItCannotRead) {
  const std::string top = "a,b,label\n1.5,2,cat\n3,4,dog\n";
  const std::vector<std::array<std::string, 3>> cases = {
      {top + "5,1x1,cat\n", "line 4", "\"1x1\""},
      {top + "5,inf,cat\n", "line 4", "not a number"},
      {top + "5,1e39,cat\n", "line 4", "too large"},
      {top + "5,6,Cat\n", "\"Cat\"", "letter case"},
      {top + "\"6,5\",5,cat\n", "\"6,5\"", "decimal mark"},
      {top + "5,6,\"cat\n7,8,dog\n", "line 4", "never closed"},
      {top + "5,6,\"cat\n7,8,\"dog\n", "line 4", "quote"},
      {top + "5,6,\"two\nlines\"\n7,8\n", "line 6", "this row has 2"},
      {top + "5,\"6\0\",cat\n"s, "line 4", "zero byte"},
      {top + "5,6\0,cat\n"s, "line 4", "zero byte"},
      {top + "5,6,c at.\n", "\"c at.\"", "\"cat\""},
      {"a,label\n1,0\n2,1\n3,0\n4,1\n5,0\n6,#REF!\n7,0\n8,1\n9,0\n9,1\n", "line 7", "#REF!"},
      {"label,a\n0,about 1\n1,4\n0,7\n1,8\n0,2\n", "line 2", "about 1"},
      {top + top, "line 4", "\"a\""},
      {"a,b,label\n1,5,2,5,cat\n3,5,4,5,dog\n", "line 2", "decimal comma"},
      {"a,label\n1,5,cat\n3,5,dog\n", "line 2", "decimal comma"},
      {"a;label\n1.234;cat\n567;dog\n", "1.234 or 1234", "LoadOptions::decimal"},
      {"1,unknown,cat\n3,4,dog\n5,6,cat\n", "column 2", "column 3"},
      {"label,a\ncat,1\ndog,2\nTotal,3\n", "line 4", "totals"},
      {"a,b,c\n1,2,0\n3,4,1\n", "LoadOptions::label", "\"c\""},
      {"0,2.5,0\n1,4.5,1\n0,6.5,1\n1,8.5,0\n", "LoadOptions::label", "last"},
      {"x,y,z\n1,2,0\n3,4,1\n", "LoadOptions::label", "\"z\""},
      {"a,target\n1,0.5\n2,0.7\n", "2 different numbers", "LoadOptions::task = regression"},
      {"a,label\n1,\n2,NA\n", "(\"label\")", "missing"},
      {"a,label\n1,caf\xE9\n2,café\n", "\"café\"", "another encoding"},
      {"a,class,b\n1,cat,2\n3,dog,4\n", "LoadOptions::label", "\"class\""},
      {"M,0.5,7\nF,0.2,9\nM,0.1,7\nF,0.3,9\n", "column 1", "column 3"},
      {"<!DOCTYPE html>\n<p>Not found</p>\n<p>Sorry</p>\n", "table.csv", "HTML"},
      {"a,label\n1,cat\n2,cat\n", "\"cat\"", "nothing to learn"},
      {"a,label\n1,cat\n2,dog\n", "2 rows", "too few"},
      {"", "table.csv", "empty"},
  };
  for (const auto& one : cases) {
    EXPECT_TRUE(throws(ErrorCode::BadFile, [&] { data::load(put("table.csv", one[0])); }, {one[1], one[2]})) << one[0];
  }
  EXPECT_TRUE(
      throws(ErrorCode::BadFile, [&] { read("about 1,2,0\n4,5,1\n7,8,0\n", {.label = "3"}); }, {"line 1", "about 1"}));
}

TEST_F(Table, TakesYearsForColumnNamesAndPointsOutAClassOfOne) {
  const std::string text = "1990,1995,2000,2005,2010,class\n1,2,4,8,9,up\n2,3,4,8,9,up\n9,4,3,2,1,down\n";
  const data::Splits splits = data::load(put("years.csv", text));
  EXPECT_EQ(splits.train.preprocessing.classes, (Strings{"down", "up"}));
  EXPECT_NE(data::describe(splits).find("only one example: \"down\""), std::string::npos);
}

TEST_F(Table, TakesTheLabelTheIgnoredColumnsAndTheDecimalMarkFromOptions) {
  const std::string text = "Size;Day of sale;Grade\n1.234;2024-01-05;10\n567;2024-01-06;2\n";
  for (const char* label : {"grade", "3", "last"}) {
    const data::Dataset dataset = read(text, {.label = label, .ignore = {"day_of_sale"}, .decimal = ','});
    EXPECT_TRUE(same_bits(dataset.inputs(), tensor({{1234}, {567}})));
    EXPECT_EQ(dataset.preprocessing.classes, (Strings{"2", "10"}));
  }
  EXPECT_TRUE(throws(ErrorCode::InvalidArgument, [&] { read(text, {.label = "price"}); }, {"\"price\"", "\"Grade\""}));
}

TEST_F(Table, ReadsRecordsThatStraddleItsBuffersAndValuesThatOutgrowBytes) {
  std::string text = "a,b,label\r\n";
  std::vector<float> want;
  for (int i = 0; i < 60'000; ++i) {
    for (const int value : {i % 256, i / 100}) want.push_back(static_cast<float>(value));
    text += fmt::format("{},{},{}\r\n", i % 256, i / 100, i % 3 == 0 ? "\"x\r\n\"\"y\"" : "z");
  }
  const data::Dataset dataset = read(text);
  EXPECT_TRUE(same_bits(dataset.inputs(), tensor(want, {60'000, 2})));
  EXPECT_EQ(dataset.preprocessing.classes, (Strings{"x\r\n\"y", "z"}));
  EXPECT_TRUE(throws(ErrorCode::BadFile, [&] { read(text + "1,2"); }, {"line 80002"}));
}

TEST_F(Table, FindsTheLabelOfPixelsThatAreSortedByIt) {
  std::string pixels;
  for (int i = 0; i < 256; ++i) pixels += i == 100 ? "200," : "0,";
  std::string text;
  for (int row = 0; row < 600; ++row) text += pixels + (row < 500 ? "0\n" : "7\n");
  const data::Dataset dataset = read(text);
  EXPECT_EQ(dataset.stored_inputs().shape(), Shape(600, 1, 16, 16));
  EXPECT_EQ(dataset.stored_inputs().span<std::uint8_t>()[599 * 256 + 100], 200);
  EXPECT_EQ(dataset.preprocessing.classes, (Strings{"0", "7"}));
}

TEST_F(Table, SpreadsCategoriesAndSaysWhatItUnderstood) {
  const std::vector<float> raw = data::read(flowers()).train.inputs().to_vector<float>();
  EXPECT_EQ(std::vector(raw.begin(), raw.begin() + 8), (std::vector<float>{0.5, 0, 1, 0, 1.5, 1, 0, 1}));
  const std::string description = data::describe(data::load(flowers()));
  for (const char* fact : {"16 for training, 4 for testing", "4 values a row, standardised", "2: \"iris\", \"rose\"",
                           "label: column 5 (\"species\")", "not an input: column 1 (\"id\")", "\"red\", \"blue\""}) {
    EXPECT_NE(description.find(fact), std::string::npos) << fact << " in:\n" << description;
  }
}

TEST_F(Table, BringsNewRowsToTheTrainedForm) {
  const data::Dataset train = data::load(flowers(), {.split = {.test_fraction = 0}}).train;
  const data::Preprocessing& form = train.preprocessing;
  const std::vector<float> all = train.inputs().to_vector<float>();
  const Tensor row_13 = tensor(std::vector(all.begin() + 52, all.begin() + 56), {1, 4});
  for (const char* text : {"Colour;notes;WIDTH;length\nBlue;;1;13,5\n", "13.5,1,blue\n", "7,13.5,1,blue\n",
                           "7,13.5,1,blue,rose\n", "length,width,colour,species\n13.5,1,blue,\n"}) {
    EXPECT_TRUE(same_bits(data::load_inputs(put("new.csv", text), form).inputs(), row_13)) << text;
  }
  const std::string header = "species,length,width,colour\n";
  EXPECT_EQ(data::load_labelled(put("new.csv", header + "Rose,13.5,1,blue\n"), form).targets().item(), 1);
  for (const auto& one : {std::pair{header + "tulip,1,1,blue\n", "\"tulip\""},
                          {"species,length,colour\nrose,1,red\n", "\"width\""},
                          {"length,width,colour\n1,1,red\n", "LoadOptions::label"},
                          {"1,2\n", "2 columns"}}) {
    EXPECT_TRUE(
        throws(ErrorCode::BadFile, [&] { data::load_labelled(put("new.csv", one.first), form); }, {one.second}));
  }
}

TEST_F(Table, ScalesATestFileAndRegressionTargetsFromTheTrainingFile) {
  put("houses/train.csv", "area,price\n1,100\n5,300\n");
  put("houses/test.csv", "price,area\n500,103\n");
  const auto [train, test] = data::load(folder / "houses", {.task = data::Task::regression, .label = "2"});
  EXPECT_TRUE(same_bits(train.targets(), tensor({{-1}, {1}})));
  EXPECT_EQ(test.inputs().item(), 50);
  EXPECT_EQ(test.targets().item(), 3);
}

TEST_F(Table, ReadsAmountsAsEachCountrySpellsThem) {
  for (const char* cells : {"$1,200.50|-$3|12%", "1.200,5 €|(3)|12 %", "1\u202F200,5|−3|0,12", "CHF 1'200.5|-3.0|.12",
                            "1\240200,50 \x80|-3|12%", "£1,200.5|£-3|+1.2e-1"}) {
    std::string text = "amount\tlabel\n"s + cells + "|";
    for (std::size_t at = 0; (at = text.find('|')) != std::string::npos;) text.replace(at, 1, "\tx\n");
    EXPECT_TRUE(same_bits(read(text).inputs(), tensor({{1200.5}, {-3}, {0.12}}))) << cells;
  }
  EXPECT_TRUE(same_bits(read("a,label\n\"$1,200\",x\n\"₹1,23,456\",y\n").inputs(), tensor({{1200}, {123456}})));
}

TEST_F(Table, GivesBackEachCellAsItIsSpelled) {
  for (const Strings& labels :
       {Strings{"7", "007", "1.1", "1.10", "-0", "-2.500", "1,5", "1.", "1e3", "1.5%", "x"},
        {"67108863", "67108864", "0.0000001", "123456789012345", "12345678901234567890", "x"}}) {
    std::string text = "a;label\n";
    for (const std::string& label : labels) text += "1; " + label + "\n";
    EXPECT_EQ(labels_of(read(text, {.task = data::Task::classification})), labels);
  }
  const std::string savetxt = "a,label\n1,1.500e+00\n2,2.5000000000e-01\n3,2.5000000000e-01\n4,1.500e+00\n";
  EXPECT_EQ(labels_of(read(savetxt, {.task = data::Task::classification})), (Strings{"1.5", "0.25", "0.25", "1.5"}));
}

TEST_F(Table, ReadsEachNumberAsFloat64HoweverItIsHeld) {
  for (const char mark : {'.', ','}) {
    for (std::string cell : {"255", "256", "-0.1", "12.345", "6710886.3", "6710886.4", "0.1234567", "0.12345678",
                             "1700000000.25", "4294967297", "0.30000000000000004", "-1.5e-3", "+1.25", ".75"}) {
      const double want = std::stod(cell);
      std::ranges::replace(cell, '.', mark);
      const std::string text = fmt::format("a;b;label\n{0};0{1}5;x\n{0};1;y\n", cell, mark);
      const data::Splits splits = data::load(put("table.csv", text), {.split = {0}});
      EXPECT_EQ(splits.train.preprocessing.input_scaling.mean[0], want) << cell;
    }
  }
}

TEST_F(Table, KnowsAWordAgainAfterVeryManyOthers) {
  std::string text = "a,label\n";
  for (int i = 0; i < 24'000; ++i) text += fmt::format("${},c{}\n", i, i % 12'000);
  const data::Dataset dataset = read(text);
  EXPECT_EQ(dataset.preprocessing.outputs, 12'000);
  EXPECT_EQ(labels_of(dataset).back(), "c11999");
  EXPECT_EQ(dataset.inputs().to_vector<float>().back(), 23'999);
}

TEST_F(Table, KeepsNamesFromWindowsApart) {
  const data::Dataset dataset = read(
      "gr\xF6\xDF"
      "e,label\n1,caf\xE9\n2,caf\xE8\n3,\x81\n4,\x8D\n");
  EXPECT_EQ(labels_of(dataset), (Strings{"café", "cafè", "\u0081", "\u008D"}));
  EXPECT_EQ(dataset.preprocessing.columns[0].name, "größe");
}

TEST_F(Table, FillsGapsFromTheTrainingRowsAndFlagsThem) {
  const std::string test = put("test.csv", "a,shop,label\n,north,x\n1003,West,y\n9,west,\n");
  const auto [train, held] =
      data::load(put("train.csv", "a,shop,label\n1,east,x\n5,west,y\nNA,east,x\n?,west,y\n7,east,\n"), {.test = test});
  EXPECT_TRUE(same_bits(train.inputs(), tensor({{-1, -1, 1, -1}, {1, -1, -1, 1}, {0, 1, 1, -1}, {0, 1, -1, 1}})));
  EXPECT_TRUE(same_bits(held.inputs(), tensor({{0, 1, 0, 0}, {500, -1, -1, 1}})));
  const std::string description = data::describe({train, held});
  for (const char* fact :
       {"(\"a\"): 2 of 4 cells, filled in", "1 of 5 rows, which have no label", "\"north\": 1 of 2"}) {
    EXPECT_NE(description.find(fact), std::string::npos) << fact << " in:\n" << description;
  }
}

TEST_F(Table, TakesADashForAMissingLabelOnlyAmongNumbers) {
  EXPECT_EQ(read("a,label\n-,-\n1,0\n2,1\n3,None\n").preprocessing.classes, (Strings{"0", "1"}));
  const data::Preprocessing form = read("a,label\n1,-\n2,+\n3,1\n").preprocessing;
  EXPECT_EQ(form.classes, (Strings{"+", "-", "1"}));
  EXPECT_EQ(labels_of(data::load_labelled(put("new.csv", "a,label\n1,-\n3,1\n"), form)), (Strings{"-", "1"}));
}

TEST_F(Table, TellsTheTaskFromTheLabelsOrAsks) {
  const auto task_of = [&](double (*label)(int)) {
    std::string text = "a,target\n";
    for (int i = 0; i < 200; ++i) text += fmt::format("{},{}\n", i % 7, label(i));
    return read(text).preprocessing.task;
  };
  EXPECT_EQ(task_of([](int i) { return i * 0.37; }), data::Task::regression);
  EXPECT_EQ(task_of([](int i) { return i % 50 * 1.0; }), data::Task::classification);
  EXPECT_EQ(task_of([](int i) { return i % 3 * 100.0; }), data::Task::classification);
  for (double (*unclear)(int) : {+[](int i) { return i % 40 * 500.0; }, +[](int i) { return i % 4 * 0.5; },
                                 +[](int i) { return std::floor(i * i / 1000.0) * (i % 2); }}) {
    EXPECT_TRUE(throws(ErrorCode::BadFile, [&] { task_of(unclear); }, {"LoadOptions::task"}));
  }
}

TEST_F(Table, SaysWhyAColumnIsLeftOutAndKeepsItIfAsked) {
  std::string text = "user_id,remark,rooms,\"b, c\",d,label\n";
  for (int i = 0; i < 30; ++i)
    text += fmt::format("{},note {},{},{},{},{}\n", 90 - i, i, i % 5 ? std::to_string(i % 5) : "5+", i, i, i % 2);
  const std::string description = data::describe({read(text, {.ignore = {"b, c"}}), {}});
  for (const char* fact :
       {"(\"user_id\"), which identifies", "(\"remark\"), whose text differs", "as asked", "\"5+\", \"1\""}) {
    EXPECT_NE(description.find(fact), std::string::npos) << fact << " in:\n" << description;
  }
  EXPECT_EQ(read(text, {.ignore = {"3, 4,d"}, .keep = {"user_id,remark"}}).inputs().shape(), Shape(30, 31));
}

TEST_F(Table, TellsAHeaderFromAFirstRowOfWords) {
  EXPECT_EQ(read("5more,low,ok\n2,low,bad\n5more,high,ok\n4,high,bad\n", {.label = "3"}).size(), 4);
  EXPECT_EQ(read("A,B,C\nA,1,ok\nB,2,bad\n", {.label = "3"}).size(), 2);
}

TEST_F(Table, HasItsLastColumnBeforeATrailingDelimiter) {
  EXPECT_EQ(labels_of(read("1,a,\n2,b,\n", {.label = "last"})), (Strings{"a", "b"}));
}

TEST_F(Table, TakesTheDelimiterAndTheHeaderFromOptions) {
  const data::Dataset dataset = read("7:8:9\n1:2:0\n3:4:1\n", {.label = "9", .delimiter = ':', .header = true});
  EXPECT_TRUE(same_bits(dataset.inputs(), tensor({{1, 2}, {3, 4}})));
}

TEST_F(Table, SpreadsANumberOverBinsThatAreCentredAndOpenAtTheEnds) {
  const std::string path = put("table.csv", "a,label\n0,x\n10,y\n20,x\n30,y\n60,x\n");
  const data::Dataset train = data::load(path, {.split = {0}, .bins = 2}).train;
  EXPECT_EQ(train.preprocessing.columns[0].edges, (std::vector<double>{0, 20, 60}));
  const Tensor rises = tensor({{-1, 0}, {0.25, 0}, {1, 0.5}, {1, 2}});
  EXPECT_TRUE(close(train.preprocessing.apply(tensor({-20, 5, 40, 100})), rises - tensor({0.7, 0.25})));
  EXPECT_EQ(train.stored_inputs().shape(), Shape(5, 1));
}

TEST_F(Table, HoldsOneValueACellAndTheCommonestThousandCategories) {
  std::string text = "shop,label\n";
  for (int i = 0; i < 4020; ++i) text += fmt::format("s{},{}\n", i < 20 ? i : 20 + i % 1000, i % 2);
  const data::Dataset dataset = read(text);
  EXPECT_EQ(dataset.stored_inputs().shape(), Shape(4020, 1));
  EXPECT_EQ(dataset.preprocessing.input_shape, Shape(1001));
  EXPECT_EQ(dataset.preprocessing.columns[0].categories[0], "s40");
}

TEST_F(Table, IsTestedOnValidationWhenTheTestFileHasNoLabels) {
  put("set/train.csv", "a,label\n1,x\n2,y\n");
  put("set/valid.csv", "a,label\n3,y\n");
  put("set/test.csv", "a\n4\n5\n");
  EXPECT_EQ(labels_of(data::load(folder / "set").test), Strings{"y"});
}

TEST_F(Table, RefusesWhatIsPastALimit) {
  std::string classes = "a,label\n";
  for (int i = 0; i <= 100'000; ++i) classes += fmt::format("1,c{}\n", i);
  for (const auto& one : {std::pair{std::string(500'001, ',') + "1\n", "columns"},
                          {"a,label\n1,x\n2,\"" + std::string(33 << 20, 'y'), "16 MiB"},
                          {std::string(17 << 20, '1'), "16 MiB"},
                          {classes, "100000"}}) {
    EXPECT_TRUE(throws(ErrorCode::LimitExceeded, [&] { read(one.first); }, {one.second}));
  }
}

}  // namespace
}  // namespace reel::test
