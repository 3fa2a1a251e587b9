import java.io.IOException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;
import org.apache.hadoop.util.GenericOptionsParser;

/** Counts the solutions of N-Queens: five breadth-first jobs, then a depth-first one. */
public class Queens {
  private static final int ROUNDS = 5;

  static boolean isSafe(int[] rows, int placed, int row) {
    for (int gap = 1; gap <= placed; gap++) {
      int other = rows[placed - gap];
      if (other == row || other == row - gap || other == row + gap) {
        return false;
      }
    }
    return true;
  }

  static long search(int[] rows, int placed) {
    if (placed == rows.length) {
      return 1;
    }
    long solutions = 0;
    for (int row = 1; row <= rows.length; row++) {
      if (isSafe(rows, placed, row)) {
        rows[placed] = row;
        solutions += search(rows, placed + 1);
      }
    }
    return solutions;
  }

  /** Fills rows from a board such as 1-3-5, and returns the number of its queens. */
  static int parse(String board, int[] rows) {
    int placed = 0;
    for (String row : board.equals("START") ? new String[0] : board.split("-")) {
      rows[placed++] = Integer.parseInt(row);
    }
    return placed;
  }

  public static class Extend extends Mapper<LongWritable, Text, Text, NullWritable> {
    @Override
    protected void map(LongWritable offset, Text board, Context context)
        throws IOException, InterruptedException {
      int[] rows = new int[context.getConfiguration().getInt("size", 8)];
      int placed = parse(board.toString(), rows);
      for (int row = 1; row <= rows.length; row++) {
        if (isSafe(rows, placed, row)) {
          context.write(new Text((placed == 0 ? "" : board + "-") + row), NullWritable.get());
        }
      }
    }
  }

  public static class Search extends Mapper<LongWritable, Text, Text, LongWritable> {
    @Override
    protected void map(LongWritable offset, Text board, Context context)
        throws IOException, InterruptedException {
      int[] rows = new int[context.getConfiguration().getInt("size", 8)];
      context.write(new Text("solutions"), new LongWritable(search(rows, parse(board.toString(), rows))));
    }
  }

  public static void main(String[] commandLine) throws Exception {
    GenericOptionsParser options = new GenericOptionsParser(commandLine);
    String[] args = options.getRemainingArgs();
    Path input = new Path(args[0]);
    for (int round = 0; round <= ROUNDS; round++) {
      Job job = Job.getInstance(options.getConfiguration(), "queens " + round);
      job.setJarByClass(Queens.class);
      job.setOutputKeyClass(Text.class);
      if (round < ROUNDS) {
        job.setMapperClass(Extend.class);
        job.setOutputValueClass(NullWritable.class);
      } else {
        job.setMapperClass(Search.class);
        job.setCombinerClass(LongSumReducer.class);
        job.setReducerClass(LongSumReducer.class);
        job.setOutputValueClass(LongWritable.class);
      }
      FileInputFormat.addInputPath(job, input);
      input = new Path(round < ROUNDS ? args[1] + "-" + round : args[1]);
      FileOutputFormat.setOutputPath(job, input);
      if (!job.waitForCompletion(true)) {
        System.exit(1);
      }
    }
    System.exit(0);
  }
}
