import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.util.StringTokenizer;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;
import org.apache.hadoop.util.GenericOptionsParser;

/** Those jobs of jobs/shapes.py that Java's types can express. The setting "shape" names one. */
public class Shapes {
  public static class Shape extends Mapper<LongWritable, Text, Text, LongWritable> {
    private final ObjectMapper json = new ObjectMapper();
    private final Text key = new Text();
    private final LongWritable value = new LongWritable();
    private String shape;

    @Override
    protected void setup(Context context) {
      shape = context.getConfiguration().get("shape");
    }

    private void emit(Context context, String name, long amount) throws IOException, InterruptedException {
      key.set(name);
      value.set(amount);
      context.write(key, value);
    }

    @Override
    protected void map(LongWritable offset, Text text, Context context)
        throws IOException, InterruptedException {
      String line = text.toString();
      switch (shape) {
        case "tuple-keys" -> {
          String previous = null;
          for (StringTokenizer words = new StringTokenizer(line); words.hasMoreTokens(); ) {
            String word = words.nextToken();
            if (previous != null) {
              emit(context, previous + "\t" + word, 1);
            }
            previous = word;
          }
        }
        case "hot-key" -> {
          for (StringTokenizer words = new StringTokenizer(line); words.hasMoreTokens(); ) {
            emit(context, "letters", words.nextToken().length());
          }
        }
        case "distinct-keys" -> {
          for (int start = 11; start < 99; start += 22) {
            emit(context, line.substring(start, start + 22), 1);
          }
        }
        case "jsonl" -> {
          JsonNode row = json.readTree(line);
          emit(context, row.get("page").asText(), row.get("bytes").asLong());
        }
        default -> throw new IllegalArgumentException("no shape " + shape);
      }
    }
  }

  public static void main(String[] commandLine) throws Exception {
    GenericOptionsParser options = new GenericOptionsParser(commandLine);
    String[] args = options.getRemainingArgs();
    Job job = Job.getInstance(options.getConfiguration(), "shapes");
    job.setJarByClass(Shapes.class);
    job.setMapperClass(Shape.class);
    job.setCombinerClass(LongSumReducer.class);
    job.setReducerClass(LongSumReducer.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(LongWritable.class);
    FileInputFormat.addInputPath(job, new Path(args[0]));
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    System.exit(job.waitForCompletion(true) ? 0 : 1);
  }
}
