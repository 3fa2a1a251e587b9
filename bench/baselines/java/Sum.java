import java.io.IOException;
import java.math.BigInteger;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.NLineInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.GenericOptionsParser;

/** Adds up the ranges FIRST LAST, one number at a time and one range to a task. */
public class Sum {
  public static class Range extends Mapper<LongWritable, Text, Text, Text> {
    @Override
    protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      String[] ends = line.toString().split(" ");
      Number total = context.getConfiguration().getBoolean("long", false)
          ? add(Long.parseLong(ends[0]), Long.parseLong(ends[1]))
          : add(new BigInteger(ends[0]), new BigInteger(ends[1]));
      context.write(new Text("sum"), new Text(total.toString()));
    }

    /** Enough for the benchmark's ranges, though not for their total. */
    private static long add(long first, long last) {
      long total = 0;
      for (long next = first; next <= last; next++) {
        total += next;
      }
      return total;
    }

    private static BigInteger add(BigInteger first, BigInteger last) {
      BigInteger total = BigInteger.ZERO;
      for (BigInteger next = first; next.compareTo(last) <= 0; next = next.add(BigInteger.ONE)) {
        total = total.add(next);
      }
      return total;
    }
  }

  public static class Total extends Reducer<Text, Text, Text, Text> {
    @Override
    protected void reduce(Text key, Iterable<Text> sums, Context context)
        throws IOException, InterruptedException {
      BigInteger total = BigInteger.ZERO;
      for (Text sum : sums) {
        total = total.add(new BigInteger(sum.toString()));
      }
      context.write(key, new Text(total.toString()));
    }
  }

  public static void main(String[] commandLine) throws Exception {
    GenericOptionsParser options = new GenericOptionsParser(commandLine);
    String[] args = options.getRemainingArgs();
    Job job = Job.getInstance(options.getConfiguration(), "sum");
    job.setJarByClass(Sum.class);
    job.setInputFormatClass(NLineInputFormat.class);
    job.setMapperClass(Range.class);
    job.setReducerClass(Total.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(Text.class);
    NLineInputFormat.addInputPath(job, new Path(args[0]));
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    System.exit(job.waitForCompletion(true) ? 0 : 1);
  }
}
