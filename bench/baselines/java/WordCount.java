import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringTokenizer;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.CombineTextInputFormat;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * Counts words with a combiner or, with the setting "hash", in a hash table of each mapper, which spares
 * Hadoop the sorting of a record for every word. Text keys bring their own raw comparator.
 */
public class WordCount {
  public static class Words extends Mapper<LongWritable, Text, Text, LongWritable> {
    private final Text word = new Text();
    private final LongWritable one = new LongWritable(1);

    @Override
    protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      for (StringTokenizer words = new StringTokenizer(line.toString()); words.hasMoreTokens(); ) {
        word.set(words.nextToken());
        context.write(word, one);
      }
    }
  }

  public static class Tally extends Mapper<LongWritable, Text, Text, LongWritable> {
    private final Map<String, long[]> counts = new HashMap<>();

    @Override
    protected void map(LongWritable offset, Text line, Context context) {
      for (StringTokenizer words = new StringTokenizer(line.toString()); words.hasMoreTokens(); ) {
        counts.computeIfAbsent(words.nextToken(), word -> new long[1])[0]++;
      }
    }

    @Override
    protected void cleanup(Context context) throws IOException, InterruptedException {
      for (Map.Entry<String, long[]> count : counts.entrySet()) {
        context.write(new Text(count.getKey()), new LongWritable(count.getValue()[0]));
      }
    }
  }

  /** Gives a task many small files of one folder. */
  public static class Folder extends CombineTextInputFormat {
    /** Without Hadoop's native library, the inherited method starts an `ls` process for each local file. */
    @Override
    protected List<FileStatus> listStatus(JobContext job) throws IOException {
      Path folder = getInputPaths(job)[0];
      return List.of(folder.getFileSystem(job.getConfiguration()).listStatus(folder));
    }
  }

  public static void main(String[] commandLine) throws Exception {
    GenericOptionsParser options = new GenericOptionsParser(commandLine);
    String[] args = options.getRemainingArgs();
    Job job = Job.getInstance(options.getConfiguration(), "word count");
    job.setJarByClass(WordCount.class);
    if (job.getConfiguration().getBoolean("hash", false)) {
      job.setMapperClass(Tally.class);
    } else {
      job.setMapperClass(Words.class);
      job.setCombinerClass(LongSumReducer.class);
    }
    job.setReducerClass(LongSumReducer.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(LongWritable.class);
    Path input = new Path(args[0]);
    if (input.getFileSystem(job.getConfiguration()).getFileStatus(input).isDirectory()) {
      job.setInputFormatClass(Folder.class);
    }
    FileInputFormat.addInputPath(job, input);
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    System.exit(job.waitForCompletion(true) ? 0 : 1);
  }
}
