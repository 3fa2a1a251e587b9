import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.partition.InputSampler;
import org.apache.hadoop.mapreduce.lib.partition.TotalOrderPartitioner;
import org.apache.hadoop.util.GenericOptionsParser;

/** Sorts lines by the text before the tab, in one order across all parts. */
public class Sort {
  public static void main(String[] commandLine) throws Exception {
    GenericOptionsParser options = new GenericOptionsParser(commandLine);
    String[] args = options.getRemainingArgs();
    Job job = Job.getInstance(options.getConfiguration(), "sort");
    job.setJarByClass(Sort.class);
    job.setInputFormatClass(KeyValueTextInputFormat.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(Text.class);
    FileInputFormat.addInputPath(job, new Path(args[0]));
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    job.setPartitionerClass(TotalOrderPartitioner.class);
    TotalOrderPartitioner.setPartitionFile(job.getConfiguration(), new Path(args[1] + "-cuts"));
    InputSampler.writePartitionFile(job, new InputSampler.SplitSampler<Text, Text>(10_000));
    System.exit(job.waitForCompletion(true) ? 0 : 1);
  }
}
